// A part of a dataset, as the user gives it.
#pragma once

#include <algorithm>
#include <optional>

#include "base/geometry.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::app {

struct Region {
  struct Range {
    uint64_t first = 0;
    std::optional<uint64_t> end;  // nothing means the end of the axis
  };

  // One for each axis, or three or more for the last axes.
  std::vector<Range> ranges;

  [[nodiscard]] Slab within(const Dims& shape) const {
    if (ranges.size() > shape.size() || ranges.size() < std::min<size_t>(shape.size(), 3)) {
      throw Failure("--region has {} ranges, but the shape is {}; give one for each axis",
                    ranges.size(), shape_text(shape));
    }
    Slab slab = Slab::whole(shape);
    size_t axis = shape.size() - ranges.size();
    for (const Range& range : ranges) {
      const uint64_t end = range.end.value_or(shape[axis]);
      if (end > shape[axis] || range.first >= end) {
        throw Failure("--region {}:{} lies outside axis {} of the shape {}", range.first, end, axis,
                      shape_text(shape));
      }
      slab.start[axis] = range.first;
      slab.count[axis++] = end - range.first;
    }
    return slab;
  }
};

}  // namespace cubelet::app
