// A bound for each level of a volume, taken from that level's own range.
#pragma once

#include "base/fold.hpp"
#include "codec/coder.hpp"
#include "guards/decision.hpp"

namespace cubelet::pipeline {

class LevelBounds {
 public:
  // `fold` must outlive this. Each plane of its bricks has one index along the levels' axis.
  LevelBounds(const Decision& decision, const Fold& fold);

  // Sets the bounds from that of a level that spans the whole range, starts the errors afresh, and
  // returns the widest bound.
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
    long double squares = 0;
    uint64_t coded_count = 0;
    uint64_t whole_count = 0;  // the most that any encoding has coded

    [[nodiscard]] double psnr() const;
  };

  [[nodiscard]] size_t level_of(uint64_t volume, uint64_t z) const;

  const Fold& fold_;
  size_t axis_;
  std::vector<Entry> entries_;
};

}  // namespace cubelet::pipeline
