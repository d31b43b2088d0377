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

// What a probe has to say on whether its array has far values or sentinels. Most of the work needs
// no more than the probe, which must outlive this.
class Cohesion {
 public:
  explicit Cohesion(const ProbeNumbers& numbers);

  // True if the probe and `parts`, the ranges of parts that make up the array, show that no value
  // is far and none is a sentinel. False says nothing.
  [[nodiscard]] bool holds_with(std::vector<Interval> parts) const;

 private:
  const ProbeNumbers& numbers_;
  Interval middle_;
  Interval near_;  // beyond which values are far. Empty if the probe itself raises doubts
};

}  // namespace cubelet
