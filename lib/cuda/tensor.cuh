// The tensor transform and the Gram matrices of a tile. Both are products of 32 x 32 matrices, of
// which a warp owns one, and each of its lanes 4 x 8 results.
#pragma once

#include "codec/blocks/gram.hpp"
#include "cuda/tile.cuh"

namespace cubelet::cuda {

// A lane's rows are 8 apart and its columns side by side, which spreads a warp over every bank.
template <class Real, int kRowCount = 4>
struct WarpProduct {
  static constexpr int kRows = kRowCount;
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

// A warp adds up the lines of one axis and group. The matrix is symmetric, so a lane takes only
// three of its four rows: from those on the diagonal downward, and round again. Lines are weighed
// eight at a time, into the scratch of notes().
template <class Tile>
__device__ __noinline__ void gram_products(const GramWeights& weights, GramGroups& parts) {
  using Layout = typename Tile::Layout;
  using Product = WarpProduct<float, 3>;
  const auto row = [](int r) { return (Product::row(r) + Product::column(0)) & 31; };
  constexpr int kAtOnce = 8;
  struct alignas(16) Eight {
    float of[Product::kColumns];
  };
  struct alignas(16) Line {
    float of[kEdge + 4];
  };
  static_assert(3 * kGramGroups * kAtOnce * sizeof(Line) <=
                sizeof(BlockNotes::reals) + sizeof(BlockNotes::words));
  Tile::rows(3 * kGramGroups, [&](int job) {
    const int axis = job / kGramGroups;
    const int group = job % kGramGroups;
    const int pitch = Layout::pitch(axis);
    const float* own_weights = weights[axis];
    Line* lines = reinterpret_cast<Line*>(Tile::notes().reals) + job * kAtOnce;
    const auto own_eight = [=](int line) -> Eight& {
      return *reinterpret_cast<Eight*>(lines[line].of + Product::column(0));
    };
    const auto fetch = [=](int first) {
      const int line = group * kGramGroupLines + first + Product::row(0);
      const auto* samples = Tile::tile() + gram_layer_start<Layout>(axis, line / kEdge) +
                            line_start<Layout>(axis, 0, line % kEdge);
      Eight eight;
      Tile::few(Product::kColumns, [&](int c) {
        eight.of[c] = static_cast<float>(samples[Product::column(c) * pitch]) * own_weights[line];
      });
      return eight;
    };
    Product product;
    Eight next = fetch(0);
    CUBELET_NO_UNROLL
    for (int first = kAtOnce; first <= kGramGroupLines; first += kAtOnce) {
      own_eight(Product::row(0)) = next;
      __syncwarp();
      if (first < kGramGroupLines) next = fetch(first);
      Tile::few(kAtOnce, [&](int line) {
        const Eight eight = own_eight(line);
        product.add([&](int r) { return lines[line].of[row(r)]; },
                    [&](int c) { return eight.of[c]; });
      });
      __syncwarp();
    }
    auto* products = in_global(parts.products[axis][group]);
    CUBELET_UNROLL
    for (int r = 0; r < Product::kRows; ++r) {
      const float* sums = product.sums[r];
      if (row(r) >= Product::column(0)) {
        auto* out = reinterpret_cast<float4*>(&products[row(r)][Product::column(0)]);
        out[0] = {sums[0], sums[1], sums[2], sums[3]};
        out[1] = {sums[4], sums[5], sums[6], sums[7]};
      } else if (r == 1) {  // the lower left corner, mirrored
        Tile::few(Product::kColumns,
                  [&](int c) { products[Product::column(c)][row(r)] = sums[c]; });
      }
    }
  });
}

}  // namespace cubelet::cuda
