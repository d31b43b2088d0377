// The tensor transform and the Gram matrices of a tile. Both are products of 32 x 32 matrices, of
// which a warp owns one, and each of its lanes 4 x 8 results.
#pragma once

#include "core/gram.hpp"
#include "cuda/tile.cuh"

namespace cubelet::cuda {

// A lane's rows are 8 apart and its columns side by side, which spreads a warp over every bank.
template <class Real>
struct WarpProduct {
  static constexpr int kRows = 4;
  static constexpr int kColumns = 8;

  Real sums[kRows][kColumns] = {};

  CUBELET_DEVICE static int row(int r) { return static_cast<int>(threadIdx.x & 7) + 8 * r; }
  CUBELET_DEVICE static int column(int c) { return static_cast<int>(threadIdx.x & 24) + c; }

  // Adds the outer product of left(row) and right(column).
  template <class Left, class Right>
  CUBELET_DEVICE void add(Left left, Right right) {
    Real rights[kColumns];
    CUBELET_UNROLL
    for (int c = 0; c < kColumns; ++c) rights[c] = right(c);
    CUBELET_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Real factor = left(r);
      CUBELET_UNROLL
      for (int c = 0; c < kColumns; ++c) sums[r][c] = fma(factor, rights[c], sums[r][c]);
    }
  }

  CUBELET_DEVICE void store(Real* out, int row_pitch, int column_pitch) const {
    CUBELET_UNROLL
    for (int k = 0; k < kRows * kColumns; ++k) {
      out[row(k / kColumns) * row_pitch + column(k % kColumns) * column_pitch] =
          sums[k / kColumns][k % kColumns];
    }
  }
};

// Multiplies the 32 lines of the calling warp's plane, in place, by `matrix` (in shared memory,
// input index first). Only the first `depth` samples of a line are not zero.
template <int kLinePitch, int kSamplePitch, class Real>
CUBELET_DEVICE void contract(Real* plane, const Real* matrix, int depth) {
  using Product = WarpProduct<Real>;
  struct alignas(16) Factors {
    Real of[Product::kColumns];
  };
  Product product;
  const Real* samples = plane + Product::row(0) * kLinePitch;
  const Real* factors = matrix + Product::column(0);
#pragma unroll 4
  for (int j = 0; j < depth; ++j) {
    const Factors eight = *reinterpret_cast<const Factors*>(factors + j * kEdge);
    product.add([&](int r) { return samples[8 * r * kLinePitch + j * kSamplePitch]; },
                [&](int c) { return eight.of[c]; });
  }
  __syncwarp();
  product.store(plane, kLinePitch, kSamplePitch);
  __syncwarp();
}

// Along x, then y, then z. The matrices, in global memory, have their input index first.
template <class Tile, class Real>
__device__ __noinline__ void tensor_transform(Shape shape, Shape used, const Real* along_z,
                                              const Real* along_y, const Real* along_x) {
  using Layout = typename Tile::Layout;
  constexpr int kRow = SkewedLayout::kRowPitch;
  constexpr int kShare = kBlockRows / Tile::kThreads;
  Real* first = reinterpret_cast<Real*>(Tile::notes().reals);
  Real* second = reinterpret_cast<Real*>(Tile::notes().words);
  Real third[kShare];
  CUBELET_UNROLL
  for (int k = 0; k < kShare; ++k) {
    const int i = k * Tile::kThreads + Tile::thread();
    first[i] = __ldg(along_x + i);
    second[i] = __ldg(along_y + i);
    third[k] = __ldg(along_z + i);
  }
  Tile::wait();
  Tile::each_plane(used.z, [=](Real* plane) {
    contract<kRow, 1>(plane, first, used.x);
    contract<1, kRow>(plane, second, used.y);
  });
  CUBELET_UNROLL
  for (int k = 0; k < kShare; ++k) first[k * Tile::kThreads + Tile::thread()] = third[k];
  Tile::wait();
  Tile::rows(shape.y, [=](int y) {
    contract<1, Layout::kPlanePitch>(Tile::tile() + Layout::at(0, y, 0), first, used.z);
  });
}

// Warp g adds up the lines of group g.
template <class Tile>
__device__ __noinline__ void gram_products(int axis, const float* weights, GramGroups& parts) {
  using Layout = typename Tile::Layout;
  using Product = WarpProduct<float>;
  constexpr int kGroupLines = kBlockRows / kGramGroups;
  const int pitch = Layout::pitch(axis);
  Tile::rows(kGramGroups, [&](int group) {
    Product product;
#pragma unroll 2
    for (int line = group * kGroupLines; line < (group + 1) * kGroupLines; ++line) {
      const auto* samples = Tile::tile() + line_start<Layout>(axis, line >> 5, line & 31);
      const float weight = weights[line];
      const auto scaled = [&](int i) { return static_cast<float>(samples[i * pitch]) * weight; };
      product.add([&](int r) { return scaled(Product::row(r)); },
                  [&](int c) { return scaled(Product::column(c)); });
    }
    product.store(parts.products[group][0], kEdge, 1);
  });
}

}  // namespace cubelet::cuda
