// What the user should hear of a bound that holds, but does harm. Messages do not name the dataset.
#pragma once

#include "formats/transcode/dataset_plan.hpp"
#include "pipeline/profile.hpp"

namespace cubelet::formats {

// The axes along which each index is a field of its own, such as a level or a component.
std::vector<size_t> axes_to_watch(const Dims& shape);

// Of a bound that is wider than the whole range, or than that of some levels. Empty if it is not.
std::string erasure_warning(const Plan& plan, const Guarantee& guarantee,
                            const pipeline::Profile& profile);

// Of data that had lost something before.
std::vector<std::string> earlier_loss_warnings(const Plan& plan, const Guarantee& guarantee);

}  // namespace cubelet::formats
