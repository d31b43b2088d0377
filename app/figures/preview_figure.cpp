#include "app/figures/preview_figure.hpp"

#include <algorithm>

namespace cubelet::app {
namespace {

void include(ColourScale& scale, const Slices& volume) {
  for (const Slice& slice : volume.slices) scale.include(slice);
}

Slices difference(const Slices& from, Slices to) {
  to.label = "error";
  for (size_t k = 0; k < to.slices.size(); ++k) {
    std::vector<Real>& values = to.slices[k].values;
    for (size_t i = 0; i < values.size(); ++i) values[i] -= from.slices[k].values[i];
  }
  return to;
}

}  // namespace

Picture draw_figure(const std::string& title, std::vector<Slices> volumes) {
  ColourScale values;
  for (const Slices& volume : volumes) include(values, volume);
  values.centre_if_two_sided();
  std::vector<ColourScale> scales(volumes.size(), values);
  const bool pair = volumes.size() == 2;
  if (pair) {
    volumes.push_back(difference(volumes[0], volumes[1]));
    include(scales.emplace_back(), volumes.back());
    scales.back().centre_on_zero();
  }

  std::vector<int> tops(volumes[0].slices.size());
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
