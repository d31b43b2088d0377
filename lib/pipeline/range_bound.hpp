// Bounds that depend on the range of the values.
#pragma once

#include "bitstream/coder.hpp"
#include "pipeline/request.hpp"

namespace cubelet::pipeline {

// Of finite bits. Exact for every type.
long double number_of(Type type, uint64_t bits);
// The shortest text that gives these bits back.
std::string text_of(Type type, uint64_t bits);

// What the settings count as missing, in the coder's terms.
Fills fills_of(const Settings& settings, Type type);

// Both ends are 0 if no value is present.
ValueRange range_of(const Extremes& extremes);
// Highest minus lowest, in a type in which it cannot overflow.
long double span_of(Type type, const ValueRange& range);

// `fraction` of the range: finite, and above neither the exact product nor what double arithmetic
// makes of it. `slack` is as in Review.
double relative_bound(Type type, const ValueRange& range, double fraction, double slack);
// In dB. `mean_square` is that of the errors, as fractions of `bound`.
double psnr_of(long double span, double bound, long double mean_square);
// What is left of an absolute bound, rounded down.
double less_slack(double bound, double slack);

// In spans of the other values.
inline constexpr long double kSentinelDistance = 1e6;

// Throws Error (kSentinel) that names these values, if there are any.
void refuse_as_sentinels(Type type, const std::vector<uint64_t>& values);
// Throws it if an extreme value looks like an undeclared fill value.
void refuse_sentinel(Type type, const Extremes& extremes);

}  // namespace cubelet::pipeline
