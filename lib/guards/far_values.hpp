// Rule 2: values that lie so far from the rest that a bound from the whole range would erase that.
#pragma once

#include <functional>

#include "guards/probe_numbers.hpp"

namespace cubelet {

// The range of the values that lie within another. It takes a pass over them all.
using RangeWithin = std::function<ValueRange(ValueRange window)>;

// The range of the rest, if some values of `all` are far. The last pass is then of just that rest.
std::optional<ValueRange> range_without_far(const ProbeNumbers& numbers, ValueRange all,
                                            const RangeWithin& range_within);

// True if the probe and `parts`, the ranges of parts that make up the array, show that no value is
// far and none is a sentinel. False says nothing.
bool hangs_together(const ProbeNumbers& numbers, const std::vector<Interval>& parts);

}  // namespace cubelet
