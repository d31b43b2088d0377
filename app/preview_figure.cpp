#include "app/preview_figure.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace cubelet::app {
namespace {

using formats::Colour;
using formats::Picture;
using formats::Real;

constexpr int kMargin = 20;
constexpr int kLine = Picture::kLineHeight;
constexpr int kBarHeight = 14;
constexpr int kThinnestPanel = 48;
constexpr Colour kPaper = {255, 255, 255};
constexpr Colour kInk = {30, 30, 30};
constexpr Colour kMissing = {128, 128, 128};

// Both change evenly in lightness, and can be read without telling red from green.
constexpr std::array<Colour, 5> kRising = {
    {{30, 20, 80}, {50, 90, 150}, {35, 150, 145}, {120, 205, 90}, {250, 235, 60}}};
constexpr std::array<Colour, 5> kAboutZero = {
    {{20, 60, 130}, {100, 160, 210}, {243, 243, 240}, {230, 130, 95}, {140, 20, 35}}};

struct Scale {
  Real low = HUGE_VALL;
  Real high = -HUGE_VALL;
  const std::array<Colour, 5>* stops = &kRising;

  void include(const Slices& volume) {
    for (const Slice& slice : volume.slices) {
      for (const Real value : slice.values) {
        low = std::fmin(low, value);
        high = std::fmax(high, value);
      }
    }
  }

  void centre_on_zero() {
    high = std::max(-low, high);
    low = 0 - high;
    stops = &kAboutZero;
  }

  [[nodiscard]] Colour colour(Real value) const {
    if (std::isnan(value)) return kMissing;
    const auto place = static_cast<double>(high > low ? 4 * (value - low) / (high - low) : 2);
    const int stop = std::clamp(static_cast<int>(place), 0, 3);
    Colour mixed;
    for (size_t i = 0; i < mixed.size(); ++i) {
      mixed[i] = std::lround(std::lerp((*stops)[stop][i], (*stops)[stop + 1][i], place - stop));
    }
    return mixed;
  }
};

Slices difference(const Slices& from, Slices to) {
  to.label = "error";
  for (size_t k = 0; k < to.slices.size(); ++k) {
    std::vector<Real>& values = to.slices[k].values;
    for (size_t i = 0; i < values.size(); ++i) values[i] -= from.slices[k].values[i];
  }
  return to;
}

// Keeps the end of a text, which in a path says the most.
std::string shortened(std::string text, int width) {
  if (Picture::text_width(text) <= width) return text;
  while (Picture::text_width("..." + text) > width) text.erase(0, 1);
  return "..." + text;
}

// Samples are square, unless that would make the panel too thin to see.
std::pair<int, int> panel_size(const Slice& slice) {
  const int longer = std::max(slice.rows, slice.columns);
  return {std::max(kThinnestPanel, kPanelPixels * slice.columns / longer),
          std::max(kThinnestPanel, kPanelPixels * slice.rows / longer)};
}

void draw_panel(Picture& picture, int left, int top, const Slice& slice, const Scale& scale) {
  picture.print(left, top, shortened(slice.label, kPanelPixels), kInk);
  const auto [width, height] = panel_size(slice);
  for (int y = 0; y < height; ++y) {
    const Real* row = &slice.values[static_cast<size_t>(y * slice.rows / height) * slice.columns];
    for (int x = 0; x < width; ++x) {
      picture.fill(left + x, top + kLine + y, 1, 1, scale.colour(row[x * slice.columns / width]));
    }
  }
}

void draw_bar(Picture& picture, int left, int top, const Scale& scale) {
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

}  // namespace

Picture draw_figure(const std::string& title, std::vector<Slices> volumes) {
  Scale values;
  for (const Slices& volume : volumes) values.include(volume);
  // Values of both signs and like size, as in a wave, read best about a pale zero.
  if (std::min(-values.low, values.high) > (values.high - values.low) / 5) values.centre_on_zero();
  std::vector<Scale> scales(volumes.size(), values);
  const bool pair = volumes.size() == 2;
  if (pair) {
    volumes.push_back(difference(volumes[0], volumes[1]));
    scales.emplace_back().include(volumes.back());
    scales.back().centre_on_zero();
  }

  std::array<int, 3> tops{};
  int bottom = kMargin + 2 * kLine + kMargin / 2;
  for (size_t k = 0; k < tops.size(); ++k) {
    tops[k] = pair || k == 0 ? bottom : tops[0];
    bottom = std::max(bottom, tops[k] + kLine + panel_size(volumes[0].slices[k]).second + kMargin);
  }

  Picture picture(left_of(3), bottom + kBarHeight + kLine + kMargin, kPaper);
  const int full_width = left_of(3) - 2 * kMargin;
  picture.print(kMargin, kMargin, shortened(title + "   (grey: missing)", full_width), kInk);
  for (size_t v = 0; v < volumes.size(); ++v) {
    picture.print(left_of(v), kMargin + kLine + 4,
                  shortened(volumes[v].label, pair ? kPanelPixels : full_width), kInk);
    for (size_t k = 0; k < tops.size(); ++k) {
      draw_panel(picture, left_of(pair ? v : k), tops[k], volumes[v].slices[k], scales[v]);
    }
    draw_bar(picture, left_of(v), bottom, scales[v]);
  }
  return picture;
}

}  // namespace cubelet::app
