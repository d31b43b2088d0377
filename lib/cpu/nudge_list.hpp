// put_nudges of codec/blocks/nudges.hpp for one thread, which is quicker going straight through.
#pragma once

#include "codec/bit_io.hpp"
#include "codec/blocks/nudges.hpp"
#include "cpu/loops.hpp"

namespace cubelet::cpu {

CUBELET_HOST_DEVICE int list_nudges(Shape shape, const uint32_t* rows, const uint32_t* falling,
                                    uint8_t* bytes, uint32_t* lows) {
  BitWriter low_parts(reinterpret_cast<uint8_t*>(lows));
  uint8_t* next = bytes;
  int end = 0;
  uint32_t last_sign = 0;
  for (int z = 0; z < shape.z; ++z) {
    const uint32_t* signs = falling + z * kEdge;
    const int first = z * shape.y * shape.x;
    for (const int place : Places(shape.y, rows + z * kEdge)) {
      const int index = first + place - (place >> 5) * (kEdge - shape.x);
      const NudgeGap gap(index - end);
      const uint32_t sign = signs[place >> 5] >> (place & 31) & 1;
      *next++ = static_cast<uint8_t>(2 * gap.bucket + (sign ^ last_sign));
      if (gap.low_width > 0) low_parts.bits(gap.low, gap.low_width);
      end = index + 1;
      last_sign = sign;
    }
  }
  const auto low_count = static_cast<int>(low_parts.bit_count());
  low_parts.finish();
  return static_cast<int>(next - bytes) + (low_count << 16);
}

}  // namespace cubelet::cpu
