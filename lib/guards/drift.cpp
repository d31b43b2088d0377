#include "guards/drift.hpp"

#include "base/number.hpp"

namespace cubelet {

bool are_counts(const ProbeNumbers& numbers) {
  constexpr double kLowestGapCode = -2;
  return numbers.whole && numbers.range.lowest >= kLowestGapCode;
}

double allowed_drift(double bound, bool counts, double mean) {
  constexpr double kBoundShare = 0.1;
  constexpr double kTotalShare = 0.01;
  return std::min(kBoundShare * bound, counts ? kTotalShare * mean : HUGE_VAL);
}

bool may_drift(const ProbeNumbers& numbers, const std::vector<uint64_t>& exact, double bound,
               bool counts) {
  constexpr size_t kCells = 1024;  // each one bound wide; those further apart share one
  constexpr double kLeastPeak = 1.8;
  const size_t stride = counts ? 1 : 7;
  std::vector<double> kept;
  for (const uint64_t bits : exact) kept.push_back(to_double(numbers.probe.type, bits));
  const bool has_both_signs = numbers.range.holds({-bound, bound});
  const double per_bound = 1 / bound;
  std::array<uint32_t, kCells> cells{};
  double count = 0;
  double total = 0;
  double near_zero = 0;  // the sum of the values that may all become 0
  size_t inexact_count = 0;
  for (size_t i = 0; i < numbers.values.size(); i += stride) {
    const double value = numbers.values[i];
    if (std::isnan(value)) continue;
    ++count;
    if (value == 0 || std::ranges::count(kept, value) > 0) continue;
    ++inexact_count;
    total += value;
    if (has_both_signs && std::abs(value) < bound) {
      near_zero += value;
    } else {
      const double cell = std::min(0x1p52, (value - numbers.range.lowest) * per_bound);
      ++cells[static_cast<int64_t>(cell) % kCells];
    }
  }
  // The probe may have missed the few counts that there are.
  if (inexact_count == 0) return counts && numbers.range.magnitude() == 0;
  const double allowed = allowed_drift(bound, counts, total / count) * count;
  if (2 * std::abs(near_zero) > allowed) return true;
  const double least_crowd = 1.5 * allowed / bound;
  if (2.0 * std::ranges::max(cells) <= least_crowd) return false;
  for (size_t i = 0; i < kCells; ++i) {
    const double crowd = cells[i] + cells[(i + 1) % kCells];
    const double flanks = cells[(i + kCells - 1) % kCells] + cells[(i + 2) % kCells];
    if (crowd > least_crowd && crowd > kLeastPeak * flanks) return true;
  }
  return false;
}

}  // namespace cubelet
