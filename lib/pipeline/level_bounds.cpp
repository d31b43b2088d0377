#include "pipeline/level_bounds.hpp"

#include <cfloat>
#include <cmath>

#include "guards/range_bound.hpp"

namespace cubelet::pipeline {

LevelBounds::LevelBounds(const Decision& decision, const Fold& fold)
    : fold_(fold), axis_(*decision.level_axis) {
  const Type type = fold.element().type;
  for (const Level& level : decision.levels) {
    const long double span = span_of(type, level.range);
    entries_.push_back({level, span, span > 0 ? span / span_of(type, decision.range) : 0});
  }
}

size_t LevelBounds::level_of(uint64_t volume, uint64_t z) const {
  const Slab place = fold_.hull({{volume, z, 0, 0}, {1, 1, 1, 1}});
  return place.empty() ? 0 : place.start[axis_];  // a folded brick can reach past the array
}

double LevelBounds::set_scaled(double bound) {
  double widest = 0;
  for (Entry& entry : entries_) {
    entry.level.bound =
        static_cast<double>(std::min<long double>(entry.share * bound, DBL_MAX / 16));
    entry.squares = 0;
    entry.coded_count = 0;
    widest = std::max(widest, entry.level.bound);
  }
  return widest;
}

std::vector<PlaneBound> LevelBounds::planes_of(const Box& brick) const {
  std::vector<PlaneBound> planes;
  for (uint64_t frame = 0; frame < brick.count[0]; ++frame) {
    for (uint64_t z = 0; z < brick.count[1]; ++z) {
      const Entry& entry = entries_.at(level_of(brick.start[0] + frame, brick.start[1] + z));
      planes.push_back({entry.level.bound, entry.level.range.lowest, entry.level.range.highest});
    }
  }
  return planes;
}

void LevelBounds::add_errors(const Box& brick, double relative_squared_error) {
  Entry& entry = entries_.at(level_of(brick.start[0], brick.start[1]));
  entry.squares += relative_squared_error;
  entry.coded_count += brick.size();
  entry.whole_count = std::max(entry.whole_count, entry.coded_count);
}

double LevelBounds::Entry::psnr() const {
  if (squares == 0) return HUGE_VAL;
  const long double present = 1.0L * coded_count / whole_count * level.present_count;
  return psnr_of(span, level.bound, squares / present);
}

double LevelBounds::least_psnr() const {
  double least = HUGE_VAL;
  for (const Entry& entry : entries_) least = std::min(least, entry.psnr());
  return least;
}

void LevelBounds::aim_at(double psnr) {
  // A level that came out exact says nothing of how far it may go.
  constexpr double kLargestStepDb = 12;
  for (Entry& entry : entries_) {
    const double spare_db = std::clamp(entry.psnr() - psnr, -kLargestStepDb, kLargestStepDb);
    entry.share *= std::pow(10, (entry.squares > 0 ? spare_db : 0) / 20);
  }
}

}  // namespace cubelet::pipeline
