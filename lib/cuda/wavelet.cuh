// The CDF 9/7 pyramid in a tile. A warp owns a plane, and each of its lanes lifts one whole line in
// registers. The x and y axes turn within the plane, so only the z axis needs a block barrier.
#pragma once

#include "codec/blocks/lifting.hpp"
#include "cuda/tile.cuh"

namespace cubelet::cuda {

template <class Real, int kRoom>
struct RegisterLine {
  Real samples[kRoom];

  CUBELET_HOST_DEVICE void lift(int i, int left, int right, Real weight) {
    samples[i] = lifted(samples[i], samples[left], samples[right], weight);
  }
  CUBELET_HOST_DEVICE void scale(int i, Real gain) { samples[i] *= gain; }
};

// One level of the calling lane's own line.
template <bool kInverse, int kRoom, class Real>
CUBELET_DEVICE void lift_in_registers(Real* first, int pitch, int length) {
  RegisterLine<Real, kRoom> line;
  CUBELET_UNROLL
  for (int i = 0; i < kRoom; ++i) {
    line.samples[i] = i < length ? first[(kInverse ? split_index(i, length) : i) * pitch] : 0;
  }
  lift_line<Real, kRoom, kInverse>(line, length);
  CUBELET_UNROLL
  for (int i = 0; i < kRoom; ++i) {
    if (i < length) first[(kInverse ? i : split_index(i, length)) * pitch] = line.samples[i];
  }
}

template <bool kInverse, class Real>
__device__ __noinline__ void lift_short_line(Real* first, int pitch, int length) {
  if (length == kEdge) return lift_in_registers<kInverse, kEdge>(first, pitch, kEdge);
  if (length > kEdge / 2) return lift_in_registers<kInverse, kEdge>(first, pitch, length);
  if (length > kEdge / 4) return lift_in_registers<kInverse, kEdge / 2>(first, pitch, length);
  if (length > kEdge / 8) return lift_in_registers<kInverse, kEdge / 4>(first, pitch, length);
  if (length >= 2) lift_in_registers<kInverse, kEdge / 8>(first, pitch, length);
}

// One level of a corner of the tile: forward along x, y, z, and inverse along z, y, x.
template <class Tile, bool kInverse, bool kWhole>
CUBELET_DEVICE void lift_level(Shape corner) {
  using Real = typename Tile::Real;
  const int lane = Tile::lane();
  const auto lift = [=](Real* first, int pitch, int length, int lines) {
    if constexpr (kWhole) {
      lift_in_registers<kInverse, kEdge>(first, pitch, kEdge);
    } else if (lane < lines) {
      lift_short_line<kInverse>(first, pitch, length);
    }
    __syncwarp();
  };
  const auto lift_z = [=] {
    Tile::rows(corner.y, [=](int y) {
      lift(Tile::tile() + Tile::Layout::at(0, y, lane), Tile::Layout::kPlanePitch, corner.z,
           corner.x);
    });
  };
  if (kInverse) lift_z();
  Tile::each_plane(corner.z, [=](Real* plane) {
    if (!kInverse) lift(plane + lane * SkewedLayout::kRowPitch, 1, corner.x, corner.y);
    lift(plane + lane, SkewedLayout::kRowPitch, corner.y, corner.x);
    if (kInverse) lift(plane + lane * SkewedLayout::kRowPitch, 1, corner.x, corner.y);
  });
  if (!kInverse) lift_z();
}

// The levels of a whole block from a corner of kCube down, by the first kCube^2 threads, with a
// line to each. The axes share their code, or a kernel would overflow its cache of instructions.
// Every warp comes to every barrier, since racecheck loses track of those that only some come to.
template <class Tile, bool kInverse, int kCube>
CUBELET_DEVICE void lift_coarse_levels() {
  using Layout = typename Tile::Layout;
  constexpr bool kHasCoarser = kCube > kEdge >> (kWaveletLevels - 1);
  if constexpr (kInverse && kHasCoarser) lift_coarse_levels<Tile, kInverse, kCube / 2>();
  CUBELET_NO_UNROLL
  for (int turn = 0; turn < 3; ++turn) {
    const int axis = kInverse ? turn : 2 - turn;
    if (Tile::thread() < kCube * kCube) {
      lift_in_registers<kInverse, kCube>(
          Tile::tile() + line_start<Layout>(axis, Tile::thread() / kCube, Tile::thread() % kCube),
          Layout::pitch(axis), kCube);
    }
    Tile::wait();
  }
  if constexpr (!kInverse && kHasCoarser) lift_coarse_levels<Tile, kInverse, kCube / 2>();
}

template <class Tile, bool kInverse>
CUBELET_DEVICE void lift_whole_block() {
  if (!kInverse) lift_level<Tile, kInverse, true>(whole_block());
  lift_coarse_levels<Tile, kInverse, kEdge / 2>();
  if (kInverse) lift_level<Tile, kInverse, true>(whole_block());
}

template <class Tile, bool kInverse>
__device__ __noinline__ void wavelet_pyramid(Shape shape) {
  if (shape.count() == kBlockValues) {
    lift_whole_block<Tile, kInverse>();
    return;
  }
  CUBELET_NO_UNROLL
  for (int turn = 0; turn < kWaveletLevels; ++turn) {
    lift_level<Tile, kInverse, false>(
        level_shape(shape, kInverse ? kWaveletLevels - 1 - turn : turn));
  }
}

}  // namespace cubelet::cuda
