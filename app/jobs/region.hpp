// A part of a dataset, as the user gives it.
#pragma once

#include <algorithm>
#include <optional>

#include "base/selection.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::app {

struct Region {
  struct Range {
    uint64_t first = 0;
    std::optional<uint64_t> end;  // nothing means the end of the axis
    uint64_t step = 1;
  };

  // One for each axis, or three or more for the last axes. None stands for the whole.
  std::vector<Range> ranges;
  int coarseness = 1;

  [[nodiscard]] Selection within(const Dims& shape) const {
    if (ranges.size() > shape.size() ||
        (!ranges.empty() && ranges.size() < std::min<size_t>(shape.size(), 3))) {
      throw Failure("--region has {} ranges, but the shape is {}; give one for each axis",
                    ranges.size(), shape_text(shape));
    }
    Selection picks = Selection::of(Slab::whole(shape));
    size_t axis = shape.size() - ranges.size();
    for (const Range& range : ranges) {
      const uint64_t end = range.end.value_or(shape[axis]);
      if (end > shape[axis] || range.first >= end) {
        throw Failure("--region {}:{} lies outside axis {} of the shape {}", range.first, end, axis,
                      shape_text(shape));
      }
      picks.start[axis] = range.first;
      picks.step[axis] = range.step;
      picks.count[axis++] = (end - range.first - 1) / range.step + 1;
    }
    return Selection::within(shape, picks.start, picks.count, picks.step, coarseness);
  }
};

}  // namespace cubelet::app
