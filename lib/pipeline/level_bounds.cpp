#include "pipeline/level_bounds.hpp"

#include <cfloat>
#include <cmath>

#include "base/number.hpp"
#include "guards/range_bound.hpp"

namespace cubelet::pipeline {

LevelBounds::LevelBounds(const Decision& decision, const Fold& fold)
    : decision_(decision), fold_(fold) {
  const Type type = fold.element().type;
  for (const Level& level : decision.levels) {
    const long double span = span_of(type, level.range);
    entries_.push_back({level, span, span > 0 ? span / span_of(type, decision.range) : 0});
  }
  if (decision.small_levels.empty()) return;
  const Index shape = fold.layout(fold.chunk().lengths).shape;
  const Slab plane = fold.hull({{}, {1, 1, shape[2], shape[3]}});
  for (const auto& [axis, levels] : decision.small_levels) {
    if (plane.count[axis] == 1) {
      plane_axes_.push_back(axis);
      continue;
    }
    for (const Level& level : levels) {
      if (level.bound > 0) ceiling_ = std::min(ceiling_, level.bound);
    }
  }
}

Dims LevelBounds::place_of(uint64_t volume, uint64_t z) const {
  const Slab place = fold_.hull({{volume, z, 0, 0}, {1, 1, 1, 1}});
  // A folded brick can reach past the array.
  return place.empty() ? filled_like(place.start, 0) : place.start;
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
  const Type type = fold_.element().type;
  std::vector<PlaneBound> planes;
  for (uint64_t frame = 0; frame < brick.count[0]; ++frame) {
    for (uint64_t z = 0; z < brick.count[1]; ++z) {
      const Dims place = place_of(brick.start[0] + frame, brick.start[1] + z);
      double bound = ceiling_;
      KeyInterval keys{0, UINT64_MAX};
      const auto narrow_to = [&](const Level& level) {
        bound = std::min(bound, level.bound);
        keys.lowest = std::max(keys.lowest, key_of(type, level.range.lowest));
        keys.highest = std::min(keys.highest, key_of(type, level.range.highest));
      };
      if (!entries_.empty()) narrow_to(entries_.at(place[*decision_.level_axis]).level);
      for (const size_t axis : plane_axes_) narrow_to(decision_.small_levels.at(axis)[place[axis]]);
      // The ranges fail to meet only where no value is present.
      planes.push_back({bound, bits_of_key(type, keys.lowest),
                        bits_of_key(type, std::max(keys.lowest, keys.highest))});
    }
  }
  return planes;
}

void LevelBounds::add_errors(const Box& brick, double relative_squared_error) {
  Entry& entry = entries_.at(place_of(brick.start[0], brick.start[1])[*decision_.level_axis]);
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
