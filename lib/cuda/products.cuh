// The sums of codec/blocks/row_products.hpp, in tiles of 8 x 8, on tensor cores where a card has
// them.
#pragma once

#include "codec/blocks/row_products.hpp"
#include "cuda/loops.cuh"

namespace cubelet::cuda {

// By a whole warp, whose lane 4 i + n has element i of the n-th `left` and of the n-th `right`. For
// n from 0 to 3 it adds left[i] * right[j] to sum (i, j), with one FMA. Lane 4 i + j / 2 has that
// sum.
CUBELET_DEVICE void add_outer_products(double left, double right, double (&sums)[2]) {
#if __CUDA_ARCH__ >= 800
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
               : "+d"(sums[0]), "+d"(sums[1])
               : "d"(left), "d"(right));
#else
  CUBELET_NO_UNROLL
  for (int n = 0; n < 4; ++n) {
    const double own = __shfl_sync(kAllLanes, left, n, 4);
    const int first = static_cast<int>(threadIdx.x % 4) * 8 + n;
    sums[0] = fma(own, __shfl_sync(kAllLanes, right, first), sums[0]);
    sums[1] = fma(own, __shfl_sync(kAllLanes, right, first + 4), sums[1]);
  }
#endif
}

template <int kWarps>
struct FittingLoops : GpuLoops<kWarps> {
  using Loops = GpuLoops<kWarps>;

  // A warp takes a group, and in one column the tile on the diagonal and the next ones below it,
  // going round. The rest are mirror images.
  template <int kTerms, class BundleOf>
  CUBELET_DEVICE static void sum_products(int count, BundleOf bundle_of, Square& products) {
    constexpr int kTile = 8;
    constexpr int kAcross = kTerms / kTile;
    constexpr int kOwn = kAcross / 2 + 1;
    static_assert(kWarps >= kAcross * kProductGroups);
    struct alignas(16) Four {
      float of[4];
    };
    struct Share {
      Four weights, terms[kOwn];
    };
    const int warp = Loops::uniform_warp();
    const int group = warp / kAcross;
    const int column = warp % kAcross;
    const int term = Loops::lane() / 4;
    const int first_row = Loops::lane() % 4 * 4;
    const auto tile_start = [=](int i) { return (column + i) % kAcross * kTile; };
    const auto fetch = [&](int bundle) {
      const WeighedBundle from = bundle_of(min(bundle, count - 1));
      const auto four = [=](const float* all) {
        return *reinterpret_cast<const Four*>(in_global(all) + first_row);
      };
      Share share;
      share.weights = four(from.weights);
      Loops::few(kOwn,
                 [&](int i) { share.terms[i] = four(from.rows->terms[tile_start(i) + term]); });
      return share;
    };
    double sums[kOwn][2] = {};
    if (group < kProductGroups) {
      Share next = fetch(group);
      CUBELET_NO_UNROLL
      for (int bundle = group; bundle < count; bundle += kProductGroups) {
        float weighed[4][kOwn];
        Loops::few(4 * kOwn, [&](int n) {
          weighed[n / kOwn][n % kOwn] =
              next.terms[n % kOwn].of[n / kOwn] * next.weights.of[n / kOwn];
        });
        next = fetch(bundle + kProductGroups);
        Loops::few(4 * kOwn, [&](int n) {
          add_outer_products(weighed[n / kOwn][n % kOwn], weighed[n / kOwn][0], sums[n % kOwn]);
        });
      }
    }
    CUBELET_NO_UNROLL
    for (int turn = 0; turn < kProductGroups; ++turn) {
      Loops::few(2 * kOwn, [&](int n) {
        const int i = n / 2;
        if (group != turn || (2 * i == kAcross && column >= i)) return;  // that tile has two takers
        const int a = tile_start(i) + term;
        const int b = tile_start(0) + first_row / 2 + n % 2;
        products[a][b] = (turn == 0 ? 0 : products[a][b]) + sums[i][n % 2];
        if (i > 0) products[b][a] = products[a][b];
      });
      Loops::wait();
    }
  }
};

}  // namespace cubelet::cuda
