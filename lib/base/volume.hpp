// Value types, shapes, and views of values in memory.
#pragma once

#include "base/portable.hpp"

namespace cubelet {

// The numbers are part of the format and of the C API.
enum class Type : uint8_t { kI8, kU8, kI16, kU16, kI32, kU32, kI64, kU64, kF16, kF32, kF64 };
inline constexpr int kTypeCount = 11;

CUBELET_HOST_DEVICE constexpr bool is_float(Type type) { return type >= Type::kF16; }

CUBELET_HOST_DEVICE constexpr bool is_signed_integer(Type type) {
  return !is_float(type) && static_cast<int>(type) % 2 == 0;
}

CUBELET_HOST_DEVICE constexpr int size_of(Type type) {
  const int number = static_cast<int>(type);
  return is_float(type) ? 2 << (number - static_cast<int>(Type::kF16)) : 1 << (number / 2);
}

// Lengths along z, y and x; x varies fastest in memory.
struct Shape {
  int z = 0;
  int y = 0;
  int x = 0;

  [[nodiscard]] CUBELET_HOST_DEVICE constexpr int64_t count() const { return int64_t{z} * y * x; }
  CUBELET_HOST_DEVICE constexpr int operator[](int axis) const {
    return axis == 0 ? z : (axis == 1 ? y : x);
  }
  friend bool operator==(const Shape&, const Shape&) = default;
};

// A box of values in native byte order, aligned to their size. It owns nothing. Rows are
// contiguous, and pitches count values.
struct View {
  std::byte* data = nullptr;
  Type type = Type::kF32;
  Shape shape;
  int64_t row_pitch = 0;
  int64_t plane_pitch = 0;

  // The part of this view that starts at `corner`.
  [[nodiscard]] CUBELET_HOST_DEVICE View window(Shape corner, Shape extent) const {
    const int64_t first = corner.z * plane_pitch + corner.y * row_pitch + corner.x;
    return {data + first * size_of(type), type, extent, row_pitch, plane_pitch};
  }
};

CUBELET_HOST_DEVICE View dense_view(std::byte* data, Type type, Shape shape) {
  return {data, type, shape, shape.x, int64_t{shape.x} * shape.y};
}

inline constexpr int kMaxFills = 8;

// Bit patterns, zero-extended, that count as missing beside NaN and the infinities. A float fill
// of zero stands for both of its signs.
struct Fills {
  int count = 0;
  uint64_t bits[kMaxFills] = {};
  // As key_of() gives them. Values outside are missing too.
  uint64_t valid_lowest_key = 0;
  uint64_t valid_highest_key = ~uint64_t{0};
};

}  // namespace cubelet
