// How much of an array's variation is noise.
#pragma once

#include <functional>

#include "base/sample.hpp"

namespace cubelet::app {

// NaN for a value that is missing.
using ValueOf = std::function<Real(const std::byte* native)>;

// The standard deviation of the part that is independent from value to value. Differences of a high
// order take out what is smooth, and their median what is rare, such as edges. Nothing if too few
// values vary.
std::optional<double> estimate_noise(const Sample& sample, Element element,
                                     const ValueOf& value_of);

}  // namespace cubelet::app
