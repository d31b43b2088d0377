#include "guards/range_bound.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>

#include "base/number.hpp"

namespace cubelet {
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

std::string text_of(Type type, const std::vector<uint64_t>& values) {
  std::string text;
  for (const uint64_t bits : values) text += (text.empty() ? "" : ", ") + text_of(type, bits);
  return text;
}

Fills fills_of(const MissingValues& missing, Type type) {
  Fills fills;
  fills.count = static_cast<int>(missing.fills.size());
  std::ranges::copy(missing.fills, fills.bits);
  if (missing.valid) {
    fills.valid_lowest_key = key_of(type, missing.valid->lowest);
    fills.valid_highest_key = key_of(type, missing.valid->highest);
  }
  return fills;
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

}  // namespace cubelet
