// A bound for each level of a volume, taken from that level's own range.
#pragma once

#include "bitstream/coder.hpp"
#include "pipeline/request.hpp"

namespace cubelet::pipeline {

class LevelBounds {
 public:
  LevelBounds(Type type, const std::vector<Level>& levels, LevelOf level_of,
              long double whole_span);

  // These two set the bounds, start the errors afresh, and return the widest bound. The second
  // takes the bound of a level that spans the whole range.
  double set_fraction(double fraction, double slack);
  double set_scaled(double bound);

  [[nodiscard]] std::vector<PlaneBound> planes_of(const Box& brick) const;

  // The rest is for a PSNR, which needs bricks that each lie within one level.
  void add_errors(const Box& brick, double relative_squared_error);
  [[nodiscard]] double least_psnr() const;
  // Scales each level's later bounds by what its errors so far leave to spare, or lack.
  void aim_at(double psnr);

 private:
  struct Entry {
    Level level;
    long double span = 0;
    long double share = 0;  // of the scaled bound
    double bound = 0;
    long double squares = 0;
    uint64_t coded_count = 0;
    uint64_t whole_count = 0;  // the most that any encoding has coded

    [[nodiscard]] double psnr() const;
  };

  double set_each(const std::function<double(const Entry&)>& bound_of);

  Type type_;
  LevelOf level_of_;
  std::vector<Entry> entries_;
};

}  // namespace cubelet::pipeline
