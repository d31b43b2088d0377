// Rule 4: values that name or count things, told by their looks.
#pragma once

#include "guards/probe_numbers.hpp"

namespace cubelet {

// "labels", "ids or indices" and the like. Null if the values look measured.
const char* what_values_name(const ProbeNumbers& numbers, const std::vector<uint64_t>& marks);

struct Rise {
  size_t axis;
  double least_step;
};

// An axis along which no value is below the one before, and some are within `step` of it.
std::optional<Rise> rising_axis(const ProbeNumbers& numbers, double step);

}  // namespace cubelet
