#include "app/figures/panels.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace cubelet::app {
namespace {

constexpr int kThinnestPanel = 48;
constexpr Colour kMissing = {128, 128, 128};

// Both change evenly in lightness, and can be read without telling red from green.
constexpr std::array<Colour, 5> kRising = {
    {{30, 20, 80}, {50, 90, 150}, {35, 150, 145}, {120, 205, 90}, {250, 235, 60}}};
constexpr std::array<Colour, 5> kAboutZero = {
    {{20, 60, 130}, {100, 160, 210}, {243, 243, 240}, {230, 130, 95}, {140, 20, 35}}};

}  // namespace

void ColourScale::include(const Slice& slice) {
  for (const Real value : slice.values) {
    low = std::fmin(low, value);
    high = std::fmax(high, value);
  }
}

void ColourScale::centre_on_zero() {
  high = std::max(-low, high);
  low = 0 - high;
  about_zero = true;
}

void ColourScale::centre_if_two_sided() {
  if (std::min(-low, high) > (high - low) / 5) centre_on_zero();
}

Colour ColourScale::colour(Real value) const {
  if (std::isnan(value)) return kMissing;
  const auto place = static_cast<double>(high > low ? 4 * (value - low) / (high - low) : 2);
  const int stop = std::clamp(static_cast<int>(place), 0, 3);
  const auto& stops = about_zero ? kAboutZero : kRising;
  Colour mixed;
  for (size_t i = 0; i < mixed.size(); ++i) {
    mixed[i] = std::lround(std::lerp(stops[stop][i], stops[stop + 1][i], place - stop));
  }
  return mixed;
}

std::string shortened(std::string text, int width) {
  if (Picture::text_width(text) <= width) return text;
  while (Picture::text_width("..." + text) > width) text.erase(0, 1);
  return "..." + text;
}

std::pair<int, int> panel_size(const Slice& slice) {
  const int longer = std::max(slice.rows, slice.columns);
  return {std::max(kThinnestPanel, kPanelPixels * slice.columns / longer),
          std::max(kThinnestPanel, kPanelPixels * slice.rows / longer)};
}

void draw_panel(Picture& picture, int left, int top, const Slice& slice, const ColourScale& scale) {
  picture.print(left, top, shortened(slice.label, kPanelPixels), kInk);
  const auto [width, height] = panel_size(slice);
  for (int y = 0; y < height; ++y) {
    const Real* row = &slice.values[static_cast<size_t>(y * slice.rows / height) * slice.columns];
    for (int x = 0; x < width; ++x) {
      picture.fill(left + x, top + kLine + y, 1, 1, scale.colour(row[x * slice.columns / width]));
    }
  }
}

void draw_bar(Picture& picture, int left, int top, const ColourScale& scale) {
  if (scale.low > scale.high) return picture.print(left, top, "all missing", kInk);
  for (int x = 0; x < kPanelPixels; ++x) {
    const Real value = scale.low + (scale.high - scale.low) * x / (kPanelPixels - 1);
    picture.fill(left + x, top, 1, kBarHeight, scale.colour(value));
  }
  const std::string high = fmt::format("{:.4g}", scale.high);
  picture.print(left, top + kBarHeight + 6, fmt::format("{:.4g}", scale.low), kInk);
  picture.print(left + kPanelPixels - Picture::text_width(high), top + kBarHeight + 6, high, kInk);
}

int left_of(size_t column) { return kMargin + static_cast<int>(column) * (kPanelPixels + kMargin); }

}  // namespace cubelet::app
