// Predicts a block from the same block in earlier frames, with taps that are fitted for its column.
#pragma once

#include "codec/blocks/least_squares.hpp"

namespace cubelet {

template <class Team>
CUBELET_HOST_DEVICE auto* history_of(Team& team, int frame) {
  return team.spare(kHistorySpare + frame % (kHistoryFrames + 1));
}

template <class Real>
class History {
 public:
  // `frame` is not 0.
  template <class Team>
  CUBELET_HOST_DEVICE History(Team& team, Shape shape, int frame)
      : shape_(shape), depth_(min(frame, kHistoryFrames)) {
    CUBELET_UNROLL
    for (int i = 0; i < kHistoryFrames; ++i) frames_[i] = history_of(team, max(frame - 1 - i, 0));
  }

  [[nodiscard]] CUBELET_HOST_DEVICE int tap_count() const { return 7 * depth_; }

  // Taps have a fixed order of their own: the frames' centres, and then six sides for each frame.
  // This is where one comes in a block's list, which leaves out the frames that it lacks, or -1.
  [[nodiscard]] CUBELET_HOST_DEVICE int rank_of(int tap) const {
    if (tap < kHistoryFrames) return tap < depth_ ? tap : -1;
    return tap - kHistoryFrames < 6 * depth_ ? tap - kHistoryFrames + depth_ : -1;
  }

  // Calls use(tap, value) for each tap in order. Past a face of the block, the value on it stands
  // in.
  template <class Use>
  CUBELET_HOST_DEVICE void for_taps(int z, int y, int x, Use use) const {
    const int at = PlainLayout::at(z, y, x);
    const int steps[4] = {y > 0 ? -kEdge : 0, y + 1 < shape_.y ? kEdge : 0, z > 0 ? -kBlockRows : 0,
                          z + 1 < shape_.z ? kBlockRows : 0};
    CUBELET_UNROLL
    for (int back = 0; back < kHistoryFrames; ++back) use(back, frames_[back][at]);
    CUBELET_UNROLL
    for (int back = 0; back < kHistoryFrames; ++back) {
      const Real* here = frames_[back] + at;
      const Real left = here[-1], own = here[0], right = here[1];
      const int first = kHistoryFrames + 6 * back;
      use(first, x > 0 ? left : own);
      use(first + 1, x + 1 < shape_.x ? right : own);
      CUBELET_UNROLL
      for (int side = 0; side < 4; ++side) use(first + 2 + side, here[steps[side]]);
    }
  }

 private:
  const Real* frames_[kHistoryFrames];
  Shape shape_;
  int depth_;
};

inline constexpr int kFrameTaps = 7 * kHistoryFrames;

// Leaves the guess in its spare tile, with zeros outside the block.
template <class Team>
CUBELET_STAGE void guess_from_frames(Team& team, Shape shape, int frame, const Taps& taps) {
  using Real = typename Team::Real;
  const History<Real> history(team, shape, frame);
  Real* guess = team.spare(kGuessSpare);
  if (shape.count() < kBlockValues) clear_spare(team, guess);
  Real weights[kFrameTaps];
  CUBELET_UNROLL
  for (int tap = 0; tap < kFrameTaps; ++tap) {
    const int k = history.rank_of(tap);
    weights[tap] = k < 0 || k >= taps.count
                       ? 0
                       : static_cast<Real>(taps.weights[k] * power_of_two(-taps.precision));
  }
  team.map(
      shape,
      [&](int z, int y, int x) {
        Real sum = 0;
        history.for_taps(z, y, x,
                         [&](int tap, Real value) { sum = fma(weights[tap], value, sum); });
        return sum;
      },
      [=](int z, int y, int x, Real sum) { guess[PlainLayout::at(z, y, x)] = sum; });
}

// Fits the taps to tile(). What costs bits is what the block's own mode cannot foresee, so the fit
// is to differences between neighbours. `noise` is the size of one that costs nothing.
template <class Team>
CUBELET_STAGE void fit_frame_taps(Team& team, Shape shape, int frame, float noise, Taps& taps) {
  using Real = typename Team::Real;
  using Layout = typename Team::Layout;
  constexpr int kSamples = 672;
  struct Memory {
    ProductRows added;
    ProductSums sums;
    SampleRow rows[kSamples];
    float weights[kSamples];
  };
  static_assert(sizeof(Memory) <= sizeof(float) * (kBlockValues - kBlockRows));
  static_assert(sizeof(Equations) <= sizeof(BlockNotes::words));
  auto& memory = *reinterpret_cast<Memory*>(team.spare(kOddsSpare));
  auto& products = *reinterpret_cast<Square*>(team.spare(kGuessSpare));
  // A GPU needs its fast memory for these two, one after the other.
  static_assert(sizeof(ProductRows) <= sizeof(BlockNotes::reals) + sizeof(BlockNotes::words));
  auto& added = *static_cast<ProductRows*>(Team::kSolo ? static_cast<void*>(&memory.added)
                                                       : team.notes().reals);
  auto& equations = *static_cast<Equations*>(Team::kSolo ? static_cast<void*>(&products + 1)
                                                         : team.notes().words);
  const History<Real> history(team, shape, frame);
  const int count = history.tap_count();
  const Real* tile = team.tile();
  const uint32_t* mask = team.notes().mask;
  int used = 0;
  team.tasks(kSamples, [&](int n) {
    const auto [z, y, x] = scattered_place(n, shape);
    int axis = n % 3;
    for (int turn = 0; turn < 2 && shape[axis] == 1; ++turn) axis = (axis + 1) % 3;
    const auto beside = [=](int a, int i) {
      return a != axis ? i : (i > 0 ? i - 1 : min(1, shape[a] - 1));
    };
    const Shape other{beside(0, z), beside(1, y), beside(2, x)};
    Real changes[kFrameTaps];
    history.for_taps(z, y, x, [&](int tap, Real value) { changes[tap] = value; });
    history.for_taps(other.z, other.y, other.x,
                     [&](int tap, Real value) { changes[tap] -= value; });
    SampleRow& row = memory.rows[n] = {};
    float size = 0;
    const auto put = [&](int k, Real change) {
      if (k < 0) return;
      size += absolute(row.of[k] = static_cast<float>(clamp(change, Real{-1e30F}, Real{1e30F})));
    };
    CUBELET_UNROLL
    for (int tap = 0; tap < kFrameTaps; ++tap) put(history.rank_of(tap), changes[tap]);
    put(count, tile[Layout::at(z, y, x)] - tile[Layout::at(other.z, other.y, other.x)]);
    const bool present = !is_set(mask, z, y, x) && !is_set(mask, other.z, other.y, other.x);
    memory.weights[n] = present ? 1 / (size / static_cast<float>(count + 1) + noise) : 0;
    used += present && size > 0 ? 1 : 0;
  });
  used = team.sum(used);
  sum_products(
      team, kSamples, {memory.rows, memory.weights, count + 1}, [](int n) { return n; }, added,
      memory.sums, products);
  team.items(kMaxTaps * kMaxTaps,
             [&](int at) { equations.products[at >> 5][at & 31] = products[at >> 5][at & 31]; });
  const double population = static_cast<double>(shape.count()) * used / kSamples;
  solve_taps(team, equations, count, population / 4, 1.0 / max(used, 1), taps);
}

}  // namespace cubelet
