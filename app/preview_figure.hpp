// Lays out slices of volumes as a labelled picture.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "formats/array/element.hpp"
#include "formats/io/png.hpp"

namespace cubelet::app {

// A slice has at most this many samples a side, and is drawn about this many pixels wide.
inline constexpr int kPanelPixels = 384;

struct Slice {
  std::string label;
  int rows = 0;
  int columns = 0;
  std::vector<formats::Real> values;  // NaN where missing
};

struct Slices {
  std::string label;
  std::array<Slice, 3> slices;
};

// One volume gives a row of its slices. Two give a row for each slice: first, second, difference.
formats::Picture draw_figure(const std::string& title, std::vector<Slices> volumes);

}  // namespace cubelet::app
