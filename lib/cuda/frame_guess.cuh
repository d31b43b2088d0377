// The guess from earlier frames. Those frames do not fit the level 1 cache, so a value is loaded as
// seldom as registers allow: a warp takes a row through four planes, and its lanes share their
// values.
#pragma once

#include "codec/blocks/frames.hpp"
#include "cuda/loops.cuh"

namespace cubelet::cuda {

template <class Tile, class Real>
CUBELET_DEVICE void guess_by_rows(const History<Real>& history, Shape shape, const Real* weights,
                                  Real* guess) {
  constexpr int kDeep = 4;
  const int x = Tile::lane();
  const int left = max(x - 1, 0);
  const int right = min(x + 1, shape.x - 1);
  Tile::rows(shape.y, [&](int y) {
    const int up = y > 0 ? -kEdge : 0;
    const int down = y + 1 < shape.y ? kEdge : 0;
    CUBELET_NO_UNROLL
    for (int z = 0; z < shape.z; z += kDeep) {
      const int at = PlainLayout::at(z, y, x);
      Real lines[kHistoryFrames][kDeep + 2];
      Tile::few(kHistoryFrames * (kDeep + 2), [&](int n) {
        const int i = n % (kDeep + 2) - 1;
        const Real* here = history.frame(n / (kDeep + 2)) + at;
        const bool is_inside = i == 0 || (i < 0 ? z > 0 : z + i < shape.z);
        lines[n / (kDeep + 2)][i + 1] = is_inside ? here[i * kBlockRows] : 0;
      });
      Real sums[kDeep] = {};
      const auto add = [&](int tap, auto value) {
        const Real weight = weights[tap];
        Tile::few(kDeep, [&](int i) { sums[i] = fma(weight, value(i), sums[i]); });
      };
      Real beside[kHistoryFrames][2][kDeep];
      const auto fetch_beside = [&](int back) {
        Tile::few(2 * kDeep, [&](int n) {
          beside[back][n % 2][n / 2] =
              (history.frame(back) + (at + (n % 2 == 0 ? up : down)))[n / 2 * kBlockRows];
        });
      };
      fetch_beside(0);
      Tile::few(kHistoryFrames,
                [&](int back) { add(back, [&](int i) { return lines[back][i + 1]; }); });
      Tile::few(kHistoryFrames, [&](int back) {
        if (back + 1 < kHistoryFrames) fetch_beside(back + 1);
        const Real* own = lines[back] + 1;
        const int first = kHistoryFrames + 6 * back;
        add(first, [&](int i) { return __shfl_sync(kAllLanes, own[i], left); });
        add(first + 1, [&](int i) { return __shfl_sync(kAllLanes, own[i], right); });
        add(first + 2, [&](int i) { return beside[back][0][i]; });
        add(first + 3, [&](int i) { return beside[back][1][i]; });
        add(first + 4, [&](int i) { return i > 0 || z > 0 ? own[i - 1] : own[i]; });
        add(first + 5, [&](int i) { return z + i + 1 < shape.z ? own[i + 1] : own[i]; });
      });
      Tile::few(kDeep, [&](int i) { guess[at + i * kBlockRows] = sums[i]; });
    }
  });
}

}  // namespace cubelet::cuda
