// The tails of codec/blocks/number_io.hpp, for one thread. A row's widths are found in SIMD code,
// and only its bits are moved one field at a time.
#pragma once

#include "codec/bit_io.hpp"
#include "codec/blocks/numbering.hpp"
#include "cpu/plane_bits.hpp"

namespace cubelet::cpu {

CUBELET_HOST_DEVICE void put_tails(View values, const Numberer& numberer, const uint32_t* mask,
                                   uint32_t* fields) {
  BitWriter out(reinterpret_cast<uint8_t*>(fields));
  PlaneBits plane;
  for (int z = 0; z < values.shape.z; ++z) {
    plane.read(values, z);
    for (int y = 0; y < values.shape.y; ++y) {
      int widths[kEdge];
      uint64_t tails[kEdge];
      CpuLoops::lanes(values.shape.x, [&](int x) {
        const int width = numberer.tail_width(numberer.number(plane.bits[y][x]));
        widths[x] = is_set(mask, z, y, x) ? 0 : width;
        tails[x] = numberer.tail(plane.bits[y][x], 63);  // the writer cuts it
      });
      for (int x = 0; x < values.shape.x; ++x) out.bits(tails[x], widths[x]);
    }
  }
  out.finish();
}

// Missing values are written too, as any bits.
template <class Number>
CUBELET_HOST_DEVICE bool store_with_tails(View values, const Numberer& numberer,
                                          const uint32_t* mask, Span fields, Number number) {
  uint32_t at = 0;
  PlaneBits plane;
  for (int z = 0; z < values.shape.z; ++z) {
    for (int y = 0; y < values.shape.y; ++y) {
      int widths[kEdge];
      uint64_t tails[kEdge];
      uint32_t end = at;
      CpuLoops::lanes(values.shape.x, [&](int x) {
        const int width = numberer.tail_width(number(PlainLayout::at(z, y, x)));
        widths[x] = is_set(mask, z, y, x) ? 0 : width;
        end += widths[x];
      });
      if (end > 8 * fields.size) return false;
      for (int x = 0; x < values.shape.x; at += widths[x++])
        tails[x] = get_field(fields.data, at, widths[x]);
      CpuLoops::lanes(values.shape.x, [&](int x) {
        plane.bits[y][x] = numberer.bits(number(PlainLayout::at(z, y, x)), tails[x]);
      });
    }
    plane.write(values, z);
  }
  return divide_up(at, 8U) == fields.size;
}

}  // namespace cubelet::cpu
