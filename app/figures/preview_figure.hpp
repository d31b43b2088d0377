// Lays out slices of volumes as a labelled picture.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "app/figures/panels.hpp"

namespace cubelet::app {

struct Slices {
  std::string label;
  std::array<Slice, 3> slices;
};

// One volume gives a row of its slices. Two give a row for each slice: first, second, difference.
Picture draw_figure(const std::string& title, std::vector<Slices> volumes);

}  // namespace cubelet::app
