// The parts that figures share: a slice in colours, and the bar that explains them.
#pragma once

#include <cmath>

#include "app/figures/png.hpp"
#include "base/element.hpp"

namespace cubelet::app {

// A slice has at most this many samples a side, and is drawn about this many pixels wide.
inline constexpr int kPanelPixels = 384;
inline constexpr int kMargin = 20;
inline constexpr int kLine = Picture::kLineHeight;
inline constexpr int kBarHeight = 14;
inline constexpr Colour kPaper = {255, 255, 255};
inline constexpr Colour kInk = {30, 30, 30};

struct Slice {
  std::string label;
  int rows = 0;
  int columns = 0;
  std::vector<Real> values;  // NaN where missing
};

struct ColourScale {
  Real low = HUGE_VALL;
  Real high = -HUGE_VALL;
  bool about_zero = false;

  void include(const Slice& slice);
  void centre_on_zero();
  // Values of both signs and like size, as in a wave, read best about a pale zero.
  void centre_if_two_sided();
  [[nodiscard]] Colour colour(Real value) const;
};

// Keeps the end of a text, which in a path says the most.
std::string shortened(std::string text, int width);

// Width and height. Samples are square, unless that would make the panel too thin to see.
std::pair<int, int> panel_size(const Slice& slice);
int left_of(size_t column);

void draw_panel(Picture& picture, int left, int top, const Slice& slice, const ColourScale& scale);
void draw_bar(Picture& picture, int left, int top, const ColourScale& scale);

}  // namespace cubelet::app
