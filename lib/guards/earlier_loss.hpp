// Rule 5: a bound counts from the first original, so what earlier trips have lost is spent.
#pragma once

#include "base/guarantee.hpp"

namespace cubelet {

// `magnitude` is the largest among the values as they are now, after the earlier loss.

// What is left of a limit, rounded down. It is 0 if nothing is.
double limit_left(Loss asked, Loss earlier, Real magnitude);
// Rounded up.
Loss total_of(Loss earlier, Loss added, Real magnitude);

}  // namespace cubelet
