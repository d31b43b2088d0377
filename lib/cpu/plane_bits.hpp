// A plane of a block's stored values, widened so that one loop of SIMD code serves every type.
#pragma once

#include "codec/blocks/numbering.hpp"
#include "cpu/loops.hpp"

namespace cubelet::cpu {

struct PlaneBits {
  CUBELET_HOST_DEVICE void read(View values, int z) {
    with_storage(values.type, [&]<class S>(S) {
      CpuLoops::plane(
          values, z, [=](int y, int x) { return read_value<S>(values, z, y, x); },
          [&](int y, int x, uint64_t own) { bits[y][x] = own; });
    });
  }
  CUBELET_HOST_DEVICE void read_ranks(View values, int z, const Palette palette) {
    with_storage(values.type, [&]<class S>(S) {
      CpuLoops::plane(
          values, z, [=](int y, int x) { return read_value<S>(values, z, y, x); },
          [&, flip = S::sign_flip(values.type)](int y, int x, auto own) {
            bits[y][x] = S::key(own, flip);
          });
    });
    CpuLoops::rows(values.shape.y, [&](int y) {
      CpuLoops::tasks(values.shape.x, [&](int x) { bits[y][x] = rank_of(palette, bits[y][x]); });
    });
  }
  CUBELET_HOST_DEVICE void write(View values, int z) const {
    with_storage(values.type, [&]<class S>(S) {
      CpuLoops::plane(
          values, z, [&](int y, int x) { return static_cast<typename S::Word>(bits[y][x]); },
          [=](int y, int x, auto own) { write_value<S>(values, z, y, x, own); });
    });
  }

  alignas(64) uint64_t bits[kEdge][kEdge];
};

}  // namespace cubelet::cpu
