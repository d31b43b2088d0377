// Pictures: boxes and text on a canvas, and the canvas as a PNG file.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace cubelet::app {

using Colour = std::array<uint8_t, 3>;  // sRGB

class Picture {
 public:
  static constexpr int kLineHeight = 24;

  Picture(int width, int height, Colour background);

  // What falls outside the picture is dropped.
  void fill(int left, int top, int width, int height, Colour colour);
  // One line. The font has ASCII alone, so any other character shows as '?'.
  void print(int left, int top, const std::string& text, Colour colour);
  static int text_width(const std::string& text);

  [[nodiscard]] std::vector<std::byte> to_png() const;

 private:
  int width_;
  int height_;
  std::vector<Colour> pixels_;
};

}  // namespace cubelet::app
