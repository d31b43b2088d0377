// Rule 3: the levels and components that a bound would flatten, as against quiet regions.
#pragma once

#include "guards/profile.hpp"

namespace cubelet {

// Those of `axes` along which the probe has indices that `bound` may flatten. No other is judged.
std::vector<size_t> doubtful_axes(const ProbeNumbers& numbers, const std::vector<size_t>& axes,
                                  double bound);

// The axes whose indices are levels or components, and of which an absolute `bound` flattens some.
std::vector<size_t> flattened_axes(const Profile& profile, double bound);

}  // namespace cubelet
