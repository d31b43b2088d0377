// The CDF 9/7 pyramid in a tile. A warp owns a plane, and each of its lanes lifts one whole line in
// registers. The x and y axes turn within the plane, so only the z axis needs a block barrier.
#pragma once

#include "core/lifting.hpp"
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
  if (length >= 2) lift_in_registers<kInverse, kEdge>(first, pitch, length);
}

// One level of a corner of the tile: forward along x, y, z, and inverse along z, y, x. kCube is
// the corner's edge if it is a cube of a size that whole blocks have, and otherwise 0.
template <class Tile, bool kInverse, int kCube>
CUBELET_DEVICE void lift_level(Shape corner) {
  using Real = typename Tile::Real;
  const int lane = Tile::lane();
  const auto lift = [=](Real* first, int pitch, int length, int lines) {
    if (lane < lines) {
      if constexpr (kCube > 0) {
        lift_in_registers<kInverse, kCube>(first, pitch, kCube);
      } else {
        lift_short_line<kInverse>(first, pitch, length);
      }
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

template <class Tile, bool kInverse, int kTurn = 0>
CUBELET_DEVICE void lift_whole_block() {
  constexpr int kCube = kEdge >> (kInverse ? kWaveletLevels - 1 - kTurn : kTurn);
  lift_level<Tile, kInverse, kCube>({kCube, kCube, kCube});
  if constexpr (kTurn + 1 < kWaveletLevels) lift_whole_block<Tile, kInverse, kTurn + 1>();
}

template <class Tile, bool kInverse>
__device__ __noinline__ void wavelet_pyramid(Shape shape) {
  if (shape.count() == kBlockValues) {
    lift_whole_block<Tile, kInverse>();
    return;
  }
  CUBELET_NO_UNROLL
  for (int turn = 0; turn < kWaveletLevels; ++turn) {
    lift_level<Tile, kInverse, 0>(level_shape(shape, kInverse ? kWaveletLevels - 1 - turn : turn));
  }
}

}  // namespace cubelet::cuda
