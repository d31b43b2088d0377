// One plane of a dataset, before and after it is compressed.
#pragma once

#include <vector>

#include "base/element.hpp"

namespace cubelet::app {

// The middle plane of a dataset along its last two long axes, or the middle of that.
struct PlaneTrip {
  Slab place;
  uint64_t columns = 0;
  std::vector<Real> before;  // NaN where missing
  std::vector<Real> after;
};

}  // namespace cubelet::app
