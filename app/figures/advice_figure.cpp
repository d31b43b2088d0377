#include "app/figures/advice_figure.hpp"

#include <cmath>

#include "app/figures/panels.hpp"

namespace cubelet::app {
namespace {

constexpr Colour kGrid = {225, 225, 225};
constexpr Colour kCurve = {50, 90, 150};
constexpr Colour kChosen = {200, 70, 40};
constexpr Colour kNoise = {35, 150, 145};
constexpr int kRoomForNumbers = 56;

// Whole decades around the values, over a stretch of pixels.
class LogAxis {
 public:
  LogAxis(double least, double most, int first_pixel, int last_pixel)
      : low_(static_cast<int>(std::floor(std::log10(least)))),
        high_(std::max(low_ + 1, static_cast<int>(std::ceil(std::log10(most))))),
        first_pixel_(first_pixel),
        last_pixel_(last_pixel) {}

  [[nodiscard]] int pixel_of(double value) const {
    const double place = (std::log10(value) - low_) / (high_ - low_);
    return static_cast<int>(std::lround(std::lerp(first_pixel_, last_pixel_, place)));
  }
  [[nodiscard]] bool holds(double value) const {
    return std::log10(value) >= low_ && std::log10(value) <= high_;
  }
  // At most four.
  [[nodiscard]] std::vector<double> ticks() const {
    std::vector<double> values;
    for (int power = low_; power <= high_; power += (high_ - low_ + 2) / 3) {
      values.push_back(std::pow(10.0, power));
    }
    return values;
  }

 private:
  int low_;
  int high_;
  int first_pixel_;
  int last_pixel_;
};

void draw_chart(Picture& picture, int left, int top, const Advice& advice) {
  picture.print(left, top, "ratio against bound", kInk);
  std::vector<Rung> rungs = advice.ladder;
  std::erase_if(rungs, [](const Rung& rung) { return rung.bound == 0; });
  if (rungs.empty()) {
    return picture.print(left, top + 2 * kLine,
                         fmt::format("lossless: {:.2f}", advice.ladder[0].ratio), kInk);
  }
  const int x0 = left + kRoomForNumbers;
  const int x1 = left + kPanelPixels - kMargin;
  const int y0 = top + kLine + kPanelPixels;
  const int y1 = top + kLine + kMargin / 2;
  const auto [least, most] = std::ranges::minmax(rungs, {}, &Rung::ratio);
  const LogAxis across(rungs.back().bound, rungs.front().bound, x0, x1);
  const LogAxis up(least.ratio, most.ratio, y0, y1);
  for (const double tick : across.ticks()) {
    const std::string text = fmt::format("{:g}", tick);
    picture.fill(across.pixel_of(tick), y1, 1, y0 - y1, kGrid);
    picture.print(across.pixel_of(tick) - Picture::text_width(text) / 2, y0 + 8, text, kInk);
  }
  for (const double tick : up.ticks()) {
    const std::string text = fmt::format("{:g}", tick);
    picture.fill(x0, up.pixel_of(tick), x1 - x0, 1, kGrid);
    picture.print(x0 - 8 - Picture::text_width(text), up.pixel_of(tick) - 8, text, kInk);
  }
  if (advice.noise && across.holds(*advice.noise)) {
    picture.fill(across.pixel_of(*advice.noise), y1, 2, y0 - y1, kNoise);
    picture.print(x1 - Picture::text_width("noise"), y0 + 8 + kLine, "noise", kNoise);
  }
  picture.print(x0, y0 + 8 + kLine, "suggested", kChosen);
  const auto dot = [&](double x, double y, int size, Colour colour) {
    picture.fill(static_cast<int>(x) - size / 2, static_cast<int>(y) - size / 2, size, size,
                 colour);
  };
  for (size_t i = 1; i < rungs.size(); ++i) {
    for (int step = 0; step < kPanelPixels; ++step) {
      const double part = static_cast<double>(step) / kPanelPixels;
      dot(std::lerp(across.pixel_of(rungs[i - 1].bound), across.pixel_of(rungs[i].bound), part),
          std::lerp(up.pixel_of(rungs[i - 1].ratio), up.pixel_of(rungs[i].ratio), part), 2, kCurve);
    }
  }
  for (size_t i = 0; i < rungs.size(); ++i) {
    const bool chosen = i == advice.suggested;
    dot(across.pixel_of(rungs[i].bound), up.pixel_of(rungs[i].ratio), chosen ? 14 : 8,
        chosen ? kChosen : kCurve);
  }
}

}  // namespace

Picture draw_advice(const std::string& title, const Advice& advice) {
  const PlaneTrip& plane = *advice.plane;
  const auto columns = static_cast<int>(plane.columns);
  const Slice values{fmt::format("[{}]", advice.dataset.element->without_parts(plane.place).text()),
                     static_cast<int>(plane.before.size()) / columns, columns, plane.before};
  Slice errors = values;
  errors.label =
      fmt::format("error at --{} {}", Bound{advice.kind}.name(), advice.suggestion().value);
  for (size_t i = 0; i < errors.values.size(); ++i)
    errors.values[i] = plane.after[i] - plane.before[i];
  ColourScale of_values;
  of_values.include(values);
  of_values.centre_if_two_sided();
  ColourScale of_errors;
  of_errors.include(errors);
  of_errors.centre_on_zero();

  const int top = kMargin + kLine + kMargin / 2;
  const int bottom = top + kLine + kPanelPixels + kMargin;
  Picture picture(left_of(3), bottom + kBarHeight + kLine + kMargin, kPaper);
  picture.print(kMargin, kMargin, shortened(title, left_of(3) - 2 * kMargin), kInk);
  draw_chart(picture, left_of(0), top, advice);
  draw_panel(picture, left_of(1), top, values, of_values);
  draw_bar(picture, left_of(1), bottom, of_values);
  draw_panel(picture, left_of(2), top, errors, of_errors);
  draw_bar(picture, left_of(2), bottom, of_errors);
  return picture;
}

}  // namespace cubelet::app
