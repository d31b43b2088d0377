#include "pipeline/level_bounds.hpp"

#include <cfloat>
#include <cmath>

#include "pipeline/range_bound.hpp"

namespace cubelet::pipeline {

LevelBounds::LevelBounds(Type type, const std::vector<Level>& levels, LevelOf level_of,
                         long double whole_span)
    : type_(type), level_of_(std::move(level_of)) {
  for (const Level& level : levels) {
    const long double span = span_of(type, level.range);
    entries_.push_back({level, span, span > 0 ? span / whole_span : 0});
  }
}

double LevelBounds::set_each(const std::function<double(const Entry&)>& bound_of) {
  double widest = 0;
  for (Entry& entry : entries_) {
    entry.bound = bound_of(entry);
    entry.squares = 0;
    entry.coded_count = 0;
    widest = std::max(widest, entry.bound);
  }
  return widest;
}

double LevelBounds::set_fraction(double fraction, double slack) {
  return set_each([&](const Entry& entry) {
    return relative_bound(type_, entry.level.range, fraction, slack);
  });
}

double LevelBounds::set_scaled(double bound) {
  return set_each([&](const Entry& entry) {
    return static_cast<double>(std::min<long double>(entry.share * bound, DBL_MAX / 16));
  });
}

std::vector<PlaneBound> LevelBounds::planes_of(const Box& brick) const {
  std::vector<PlaneBound> planes;
  for (uint64_t frame = 0; frame < brick.count[0]; ++frame) {
    for (uint64_t z = 0; z < brick.count[1]; ++z) {
      const Entry& entry = entries_.at(level_of_(brick.start[0] + frame, brick.start[1] + z));
      planes.push_back({entry.bound, entry.level.range.lowest, entry.level.range.highest});
    }
  }
  return planes;
}

void LevelBounds::add_errors(const Box& brick, double relative_squared_error) {
  Entry& entry = entries_.at(level_of_(brick.start[0], brick.start[1]));
  entry.squares += relative_squared_error;
  entry.coded_count += brick.size();
  entry.whole_count = std::max(entry.whole_count, entry.coded_count);
}

double LevelBounds::Entry::psnr() const {
  if (squares == 0) return HUGE_VAL;
  const long double present = 1.0L * coded_count / whole_count * level.present_count;
  return psnr_of(span, bound, squares / present);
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
