// Lays out slices of volumes as a labelled picture.
#pragma once

#include <string>
#include <vector>

#include "app/figures/panels.hpp"

namespace cubelet::app {

struct Slices {
  std::string label;
  std::vector<Slice> slices;  // three, or one of an image
};

// One volume gives a row of its slices. Two give a row for each slice: first, second, difference.
Picture draw_figure(const std::string& title, std::vector<Slices> volumes);

}  // namespace cubelet::app
