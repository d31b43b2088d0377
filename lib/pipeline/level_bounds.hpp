// A bound for each level of a volume, taken from that level's own range.
#pragma once

#include "base/fold.hpp"
#include "codec/coder.hpp"
#include "guards/decision.hpp"

namespace cubelet::pipeline {

class LevelBounds {
 public:
  // Both must outlive this. Each plane of the bricks has one index along the axis of --per.
  LevelBounds(const Decision& decision, const Fold& fold);

  // Whether planes differ in their bounds.
  [[nodiscard]] bool has_planes() const { return !entries_.empty() || !plane_axes_.empty(); }
  // Small levels that run across the planes lend the tightest of their bounds to all.
  [[nodiscard]] double within_ceiling(double bound) const { return std::min(bound, ceiling_); }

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

  // The index along each axis, of a plane's first value.
  [[nodiscard]] Dims place_of(uint64_t volume, uint64_t z) const;

  const Decision& decision_;
  const Fold& fold_;
  std::vector<Entry> entries_;      // along the axis of --per
  std::vector<size_t> plane_axes_;  // of the small levels, where each plane lies in one
  double ceiling_ = HUGE_VAL;
};

}  // namespace cubelet::pipeline
