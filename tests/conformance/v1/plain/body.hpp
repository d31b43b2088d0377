// What the envelope and the side information say of a brick and its blocks.
#pragma once

#include <array>

#include "conformance/v1/plain/reader.hpp"

namespace plain {

using Point = std::array<int, 3>;  // z, y, x

inline int count_of(const Point& shape) { return shape[0] * shape[1] * shape[2]; }
inline int index_of(const Point& p, const Point& shape) {
  return (p[0] * shape[1] + p[1]) * shape[2] + p[2];
}

// Every point of a box, in raster order.
inline std::vector<Point> points_of(const Point& shape) {
  std::vector<Point> points;
  for (int z = 0; z < shape[0]; ++z) {
    for (int y = 0; y < shape[1]; ++y) {
      for (int x = 0; x < shape[2]; ++x) points.push_back({z, y, x});
    }
  }
  return points;
}

// The shape over `step`, rounded up.
inline Point coarse(const Point& shape, int step) {
  return {(shape[0] + step - 1) / step, (shape[1] + step - 1) / step, (shape[2] + step - 1) / step};
}

struct Type {
  int bits;
  char kind;  // 'i', 'u' or 'f'
};

enum Mode { kConstant, kWavelet, kBasis, kInterpolate, kDifference };

struct Block {
  Point corner{};
  Point shape{};
  Mode mode = kConstant;
  uint64_t value = 0;
  std::array<std::array<int, 2>, 3> taps{};
  bool exact = false;
  bool masked = false;
  bool signs = false;
  int step = 0;
  int shift = 0;
  uint64_t missing = 0;
  int64_t level = 0;
  std::array<int, 512> classes{};
  uint64_t correction_count = 0;
  uint64_t exact_count = 0;
};

struct Reflection {
  int first = 0;
  std::array<double, 32> v{};
};

struct Body {
  Type type{};
  Point shape{};
  bool pointwise = false;
  bool wide = false;
  bool has_unit = false;
  bool has_class_lists = false;
  double unit = 0;
  uint64_t lowest = 0;
  uint64_t highest = 0;
  int log_base = 0;
  std::vector<Block> blocks;
  std::array<std::vector<Reflection>, 6> slots;

  [[nodiscard]] int class_limit() const { return wide ? 134 : 70; }
};

inline int slot_of(int axis, int length) { return 2 * axis + (length < 32 ? 1 : 0); }

// Fills in the blocks and the slots.
void read_side_information(Bytes bytes, Body& body);

// The stored bits for `w = work + real(level)`, and for `n = code + level` in an exact block.
uint64_t value_of_work(const Body& body, double w, bool negative);
uint64_t value_of_exact(const Body& body, const Block& block, uint64_t n);
bool range_is_sound(const Body& body);

}  // namespace plain
