#include "app/figures/png.hpp"

#include <png.h>
#include <stb_easy_font.h>

#include <algorithm>

#include "formats/io/failure.hpp"

namespace cubelet::app {
namespace {

constexpr int kFontScale = 2;
constexpr size_t kMaxQuadsPerCharacter = 16;

// As stb_easy_font writes it.
struct Vertex {
  float x, y, z;
  uint32_t colour;
};
using Quad = std::array<Vertex, 4>;

std::string printable(const std::string& text) {
  std::string result;
  for (const char c : text) {
    const bool continues_character = (c & 0xc0) == 0x80;
    if (!continues_character) result += c >= ' ' && c <= '~' ? c : '?';
  }
  return result;
}

}  // namespace

Picture::Picture(int width, int height, Colour background)
    : width_(width), height_(height), pixels_(static_cast<size_t>(width) * height, background) {}

void Picture::fill(int left, int top, int width, int height, Colour colour) {
  for (int y = std::max(top, 0); y < std::min(top + height, height_); ++y) {
    for (int x = std::max(left, 0); x < std::min(left + width, width_); ++x) {
      pixels_[static_cast<size_t>(y) * width_ + x] = colour;
    }
  }
}

void Picture::print(int left, int top, const std::string& text, Colour colour) {
  std::string line = printable(text);
  std::vector<Quad> quads(line.size() * kMaxQuadsPerCharacter);
  quads.resize(stb_easy_font_print(0, 0, line.data(), nullptr, quads.data(),
                                   static_cast<int>(quads.size() * sizeof(Quad))));
  const auto scaled = [](float length) { return kFontScale * static_cast<int>(length); };
  for (const Quad& quad : quads) {
    fill(left + scaled(quad[0].x), top + scaled(quad[0].y), scaled(quad[2].x - quad[0].x),
         scaled(quad[2].y - quad[0].y), colour);
  }
}

int Picture::text_width(const std::string& text) {
  return kFontScale * stb_easy_font_width(printable(text).data());
}

std::vector<std::byte> Picture::to_png() const {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = width_;
  image.height = height_;
  image.format = PNG_FORMAT_RGB;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::vector<std::byte> bytes(size);
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels_.data(), 0, nullptr) == 0) {
    throw Failure("cannot make the PNG: {}", static_cast<const char*>(image.message));
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace cubelet::app
