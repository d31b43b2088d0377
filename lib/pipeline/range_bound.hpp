// Bounds that depend on the range of the values.
#pragma once

#include "bitstream/coder.hpp"

namespace cubelet::pipeline {

// Highest minus lowest, in a type in which it cannot overflow. 0 if no value is present.
long double range_of(Type type, const Extremes& extremes);

// `fraction` of the range: finite, and above neither the exact product nor what double arithmetic
// makes of it.
double relative_bound(Type type, const Extremes& extremes, double fraction);

// Throws Error (kSentinel) if an extreme value looks like an undeclared fill value.
void refuse_sentinel(Type type, const Extremes& extremes);

}  // namespace cubelet::pipeline
