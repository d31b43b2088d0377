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

  // Likewise for kDeep places along z, with use(tap, i, value). They share their loads, and a GPU
  // needs no more than three addresses for them.
  template <int kDeep, class Use>
  CUBELET_HOST_DEVICE void for_taps_along_z(int z, int y, int x, Use use) const {
    Real centres[kHistoryFrames][kDeep + 2];
    CUBELET_UNROLL
    for (int back = 0; back < kHistoryFrames; ++back) {
      const Real* here = frames_[back] + PlainLayout::at(z, y, x);
      Real* own = centres[back] + 1;
      own[0] = *here;
      own[-1] = z > 0 ? here[-kBlockRows] : own[0];
      CUBELET_UNROLL
      for (int i = 1; i <= kDeep; ++i)
        own[i] = z + i < shape_.z ? here[i * kBlockRows] : own[i - 1];
    }
    CUBELET_UNROLL
    for (int n = 0; n < kHistoryFrames * kDeep; ++n)
      use(n / kDeep, n % kDeep, centres[n / kDeep][n % kDeep + 1]);
    CUBELET_UNROLL
    for (int n = 0; n < kHistoryFrames * kDeep; ++n) {
      const int back = n / kDeep, i = n % kDeep;
      const Real* here = frames_[back] + PlainLayout::at(z + i, y, x);
      const Real* own = centres[back] + 1 + i;
      const Real sides[6] = {x > 0 ? here[-1] : *own,
                             x + 1 < shape_.x ? here[1] : *own,
                             y > 0 ? here[-kEdge] : *own,
                             y + 1 < shape_.y ? here[kEdge] : *own,
                             own[-1],
                             own[1]};
      CUBELET_UNROLL
      for (int side = 0; side < 6; ++side) use(kHistoryFrames + 6 * back + side, i, sides[side]);
    }
  }

 private:
  const Real* frames_[kHistoryFrames];
  Shape shape_;
  int depth_;
};

inline constexpr int kFrameTaps = 7 * kHistoryFrames;

// The frames of all multiprocessors do not fit a GPU's cache, so it starts to fetch them early.
template <class Team>
CUBELET_HOST_DEVICE void recall_history(Team& team) {
  if constexpr (!Team::kSolo) {
    const BlockSite& site = team.shared_state().site;
    for (int back = 1; back <= min(site.frame, kHistoryFrames); ++back)
      team.look_at_planes(history_of(team, site.frame - back), site.values.shape);
  }
}

// Leaves the guess in its spare tile, with zeros outside the block.
template <class Team>
CUBELET_STAGE void guess_from_frames(Team& team, Shape shape, int frame, const Taps& taps) {
  using Real = typename Team::Real;
  const History<Real> history(team, shape, frame);
  Real* guess = team.spare(kGuessSpare);
  if (shape.count() < kBlockValues) clear_spare(team, guess);
  Real held[kFrameTaps];
  Real* weights = Team::kSolo ? held : reinterpret_cast<Real*>(team.notes().reals);
  team.tasks(kFrameTaps, [&](int tap) {
    const int k = history.rank_of(tap);
    weights[tap] = k < 0 || k >= taps.count
                       ? 0
                       : static_cast<Real>(taps.weights[k] * power_of_two(-taps.precision));
  });
  if constexpr (Team::kSolo) {
    team.each(shape, [&](int z, int y, int x) {
      Real sum = 0;
      history.for_taps(z, y, x, [&](int tap, Real value) { sum = fma(held[tap], value, sum); });
      guess[PlainLayout::at(z, y, x)] = sum;
    });
  } else {
    constexpr int kDeep = 4;
    team.each_packed({divide_up(shape.z, kDeep), shape.y, shape.x}, [&](int layer, int y, int x) {
      const int z = layer * kDeep;
      Real sums[kDeep] = {};
      history.template for_taps_along_z<kDeep>(z, y, x, [&](int tap, int i, Real value) {
        sums[i] = fma(weights[tap], value, sums[i]);
      });
      team.few(kDeep, [&](int i) {
        if (z + i < shape.z) guess[PlainLayout::at(z + i, y, x)] = sums[i];
      });
    });
  }
}

struct Neighbours {
  Shape place, other;
};

// Spreads n = 0, 1, ... over a block, and over those of its axes that have a length.
CUBELET_HOST_DEVICE Neighbours scattered_neighbours(int n, Shape shape) {
  const Shape place = scattered_place(n, shape);
  int axis = n % 3;
  for (int turn = 0; turn < 2 && shape[axis] == 1; ++turn) axis = (axis + 1) % 3;
  const auto beside = [=](int a) {
    return a != axis ? place[a] : (place[a] > 0 ? place[a] - 1 : min(1, shape[a] - 1));
  };
  return {place, {beside(0), beside(1), beside(2)}};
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
    const auto [place, other] = scattered_neighbours(n, shape);
    const auto [z, y, x] = place;
    Real changes[kFrameTaps];
    history.for_taps(z, y, x, [&](int tap, Real value) { changes[tap] = value; });
    history.for_taps(other.z, other.y, other.x,
                     [&](int tap, Real value) { changes[tap] -= value; });
    // In the taps' own order, so that a GPU builds it in registers.
    SampleRow row{};
    float size = 0;
    const auto put = [&](int k, Real change) {
      size += absolute(row.of[k] = static_cast<float>(clamp(change, Real{-1e30F}, Real{1e30F})));
    };
    CUBELET_UNROLL
    for (int tap = 0; tap < kFrameTaps; ++tap)
      put(tap, history.rank_of(tap) < 0 ? 0 : changes[tap]);
    put(kFrameTaps, tile[Layout::at(z, y, x)] - tile[Layout::at(other.z, other.y, other.x)]);
    memory.rows[n] = row;
    const bool present = !is_set(mask, z, y, x) && !is_set(mask, other.z, other.y, other.x);
    memory.weights[n] = present ? 1 / (size / static_cast<float>(count + 1) + noise) : 0;
    used += present && size > 0 ? 1 : 0;
  });
  used = team.sum(used);
  sum_products(
      team, kSamples, {memory.rows, memory.weights, kFrameTaps + 1}, [](int n) { return n; }, added,
      products);
  team.each_packed({1, kFrameTaps + 1, kFrameTaps + 1}, [&](int, int a, int b) {
    const auto rank = [&](int term) { return term < kFrameTaps ? history.rank_of(term) : count; };
    if (rank(a) >= 0 && rank(b) >= 0) equations.products[rank(a)][rank(b)] = products[a][b];
  });
  const double population = static_cast<double>(shape.count()) * used / kSamples;
  solve_taps(team, equations, count, population / 4, 1.0 / max(used, 1), taps);
}

}  // namespace cubelet
