// The tails of codec/blocks/number_io.hpp, for one thread. A plane's widths are found in SIMD code,
// and only its bits are moved one field at a time, with no branch.
#pragma once

#include <algorithm>
#include <cstring>
#include <numeric>

#include "codec/bit_io.hpp"
#include "codec/blocks/numbering.hpp"
#include "cpu/plane_bits.hpp"

namespace cubelet::cpu {

// With the bits of its first byte that come before it, a tail fits in a word.
inline constexpr int kWidestTail = 52;

// As low_bits. GCC makes no SIMD code that shifts a constant.
CUBELET_HOST_DEVICE uint64_t cut_to(uint32_t width, uint64_t word) {
  return word - (word >> width << width);
}

CUBELET_HOST_DEVICE void put_tails(View values, const Numberer& numberer, const uint32_t* mask,
                                   uint32_t* fields) {
  auto* out = reinterpret_cast<uint8_t*>(fields);
  uint64_t pending = 0;
  uint32_t fill = 0;
  PlaneBits plane;
  for (int z = 0; z < values.shape.z; ++z) {
    plane.read(values, z);
    uint32_t widths[kEdge][kEdge];
    CpuLoops::each(Shape{1, values.shape.y, values.shape.x}, [&](int, int y, int x) {
      const int width = numberer.tail_width(numberer.number(plane.bits[y][x]));
      widths[y][x] = is_set(mask, z, y, x) ? 0 : width;
      plane.bits[y][x] = cut_to(widths[y][x], numberer.tail(plane.bits[y][x], kWidestTail));
    });
    uint8_t bytes[kBlockRows * kWidestTail / 8 + 1 + sizeof pending];
    size_t count = 0;
    for (int y = 0; y < values.shape.y; ++y) {
      for (int x = 0; x < values.shape.x; ++x) {
        pending |= plane.bits[y][x] << fill;
        fill += widths[y][x];
        std::memcpy(bytes + count, &pending, sizeof pending);
        count += fill / 8;
        pending >>= fill & ~7U;
        fill %= 8;
      }
    }
    out = std::copy_n(bytes, count, out);
  }
  if (fill > 0) *out = static_cast<uint8_t>(pending);
}

// Missing values are written too, as any bits.
template <class Number>
CUBELET_HOST_DEVICE bool store_with_tails(View values, const Numberer& numberer,
                                          const uint32_t* mask, Span fields, Number number) {
  const Shape shape{1, values.shape.y, values.shape.x};
  uint32_t at = 0;
  PlaneBits plane;
  for (int z = 0; z < values.shape.z; ++z) {
    uint32_t widths[kEdge][kEdge];
    uint32_t sums[kEdge] = {};
    CpuLoops::each(shape, [&](int, int y, int x) {
      const int width = numberer.tail_width(number(PlainLayout::at(z, y, x)));
      widths[y][x] = is_set(mask, z, y, x) ? 0 : width;
      sums[x] += widths[y][x];
    });
    if (std::reduce(sums, sums + kEdge, at) > 8 * fields.size) return false;
    for (int y = 0; y < shape.y; ++y) {
      for (int x = 0; x < shape.x; at += widths[y][x++])
        plane.bits[y][x] = load_eight(fields.data + at / 8) >> at % 8;
    }
    CpuLoops::each(shape, [&](int, int y, int x) {
      const uint64_t tail = cut_to(widths[y][x], plane.bits[y][x]);
      plane.bits[y][x] = numberer.bits(number(PlainLayout::at(z, y, x)), tail);
    });
    plane.write(values, z);
  }
  return divide_up(at, 8U) == fields.size;
}

}  // namespace cubelet::cpu
