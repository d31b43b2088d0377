#include "pipeline/range_bound.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>

#include "core/number.hpp"

namespace cubelet::pipeline {
namespace {

static_assert(LDBL_MANT_DIG >= 64 && LDBL_MAX_EXP > 2 * DBL_MAX_EXP);

long double difference_rounded_down(long double high, long double low) {
  // Knuth's two-sum gives what the rounding lost.
  const long double difference = high - low;
  const long double low_part = high - difference;
  const long double lost = (high - (difference + low_part)) + (low_part - low);
  return lost < 0 ? std::nextafter(difference, 0.0L) : difference;
}

}  // namespace

long double number_of(Type type, uint64_t bits) {
  if (type == Type::kI64) return static_cast<int64_t>(bits);
  if (type == Type::kU64) return bits;
  return to_double(type, bits);
}

std::string text_of(Type type, uint64_t bits) {
  if (type == Type::kF64) return fmt::format("{}", to_double(type, bits));
  if (is_float(type)) return fmt::format("{}", static_cast<float>(to_double(type, bits)));
  if (type == Type::kU64) return fmt::format("{}", bits);
  return fmt::format("{}", static_cast<int64_t>(number_of(type, bits)));
}

Fills fills_of(const Settings& settings, Type type) {
  Fills fills;
  fills.count = static_cast<int>(settings.fills.size());
  std::ranges::copy(settings.fills, fills.bits);
  if (settings.valid) {
    fills.valid_lowest_key = key_of(type, settings.valid->lowest);
    fills.valid_highest_key = key_of(type, settings.valid->highest);
  }
  return fills;
}

ValueRange range_of(const Extremes& extremes) {
  return extremes.present_count > 0 ? ValueRange{extremes.lowest, extremes.highest} : ValueRange{};
}

long double span_of(Type type, const ValueRange& range) {
  return difference_rounded_down(number_of(type, range.highest), number_of(type, range.lowest));
}

double relative_bound(Type type, const ValueRange& range, double fraction, double slack) {
  const long double span = span_of(type, range);
  if (span == 0 || fraction == 0) return 0;
  const double in_double =
      fraction * (to_double(type, range.highest) - to_double(type, range.lowest));
  auto bound = static_cast<double>(
      std::min({span * fraction, static_cast<long double>(in_double), 1.0L * DBL_MAX}));
  while (std::fmal(span, fraction, -bound) < 0) bound = std::nextafter(bound, 0.0);
  // The range that the reader sees can fall short by the slack too.
  return less_slack(bound, slack * (1 + fraction));
}

double psnr_of(long double span, double bound, long double mean_square) {
  return static_cast<double>(20 * std::log10(span / bound) - 10 * std::log10(mean_square));
}

double less_slack(double bound, double slack) {
  return slack > 0 ? std::nextafter(std::max(bound - slack, 0.0), 0.0) : bound;
}

void refuse_as_sentinels(Type type, const std::vector<uint64_t>& values) {
  if (values.empty()) return;
  std::string named;
  for (const uint64_t bits : values) named += (named.empty() ? "" : " and ") + text_of(type, bits);
  throw Error(Fault::kSentinel,
              fmt::format("an undeclared fill value seems to be present: the distance to {} is "
                          "over a million times the span of the other values, which a bound "
                          "taken from the range would erase",
                          named));
}

void refuse_sentinel(Type type, const Extremes& extremes) {
  if (extremes.present_count == 0) return;
  const long double lowest = number_of(type, extremes.lowest);
  const long double second_lowest = number_of(type, extremes.second_lowest);
  const long double second_highest = number_of(type, extremes.second_highest);
  const long double highest = number_of(type, extremes.highest);
  // Where the rest is one value, as in a mask, there is nothing to erase.
  const auto far_out = [](long double gap, long double rest_span) {
    return rest_span > 0 && gap >= kSentinelDistance * rest_span;
  };
  const long double above = highest - second_highest;
  const long double below = second_lowest - lowest;
  if (far_out(above, second_highest - lowest)) {
    refuse_as_sentinels(type, {extremes.highest});
  } else if (far_out(below, highest - second_lowest)) {
    refuse_as_sentinels(type, {extremes.lowest});
  } else if (far_out(std::min(above, below), second_highest - second_lowest)) {
    refuse_as_sentinels(type, {extremes.lowest, extremes.highest});
  }
}

}  // namespace cubelet::pipeline
