// Bounds that depend on the range of the values.
#pragma once

#include "guards/profile.hpp"

namespace cubelet {

// Of finite bits. Exact for every type.
long double number_of(Type type, uint64_t bits);
// The shortest text that gives these bits back.
std::string text_of(Type type, uint64_t bits);

// "-9999, 1e+20"
std::string text_of(Type type, const std::vector<uint64_t>& values);

// In the coder's terms.
Fills fills_of(const MissingValues& missing, Type type);

// Highest minus lowest, in a type in which it cannot overflow.
long double span_of(Type type, const ValueRange& range);

// `fraction` of the range: finite, and above neither the exact product nor what double arithmetic
// makes of it. `slack` is what a reader's own rounding can add to an error.
double relative_bound(Type type, const ValueRange& range, double fraction, double slack);
// In dB. `mean_square` is that of the errors, as fractions of `bound`.
double psnr_of(long double span, double bound, long double mean_square);
// What is left of an absolute bound, rounded down.
double less_slack(double bound, double slack);

}  // namespace cubelet
