// Rule 5: errors that all lean one way, and so move a mean or a total.
#pragma once

#include "guards/probe_numbers.hpp"

namespace cubelet {

// True for whole numbers of which none is below 0, but for marks and specks.
bool are_counts(const ProbeNumbers& numbers);

// The mean error that an absolute bound may leave, in values of this mean.
double allowed_drift(double bound, bool counts, double mean);

// False if the probe shows that no coder would pass that. Errors lean only where many values crowd
// within a bound or two, as they do at the low end of skewed data. `exact` are the bits of marks.
bool may_drift(const ProbeNumbers& numbers, const std::vector<uint64_t>& exact, double bound,
               bool counts);

}  // namespace cubelet
