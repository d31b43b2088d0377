// Predicts a block from the same block in earlier frames, with taps that are fitted for its column.
//
// A Team has guess_frames(history, shape, weights, guess), which gives each value
// the sum that History::for_taps leads to.
#pragma once

#include "codec/blocks/least_squares.hpp"
#include "codec/blocks/row_products.hpp"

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

  [[nodiscard]] CUBELET_HOST_DEVICE const Real* frame(int back) const { return frames_[back]; }

  // Taps have a fixed order of their own: the frames' centres, and then six sides for each frame.
  // This is where one comes in a block's list, which leaves out the frames that it lacks, or -1.
  [[nodiscard]] CUBELET_HOST_DEVICE int rank_of(int tap) const {
    if (tap < kHistoryFrames) return tap < depth_ ? tap : -1;
    return tap - kHistoryFrames < 6 * depth_ ? tap - kHistoryFrames + depth_ : -1;
  }

  // To the last four sides.
  struct Steps {
    int of[4];
  };
  [[nodiscard]] CUBELET_HOST_DEVICE Steps steps_across(int z, int y) const {
    return {{y > 0 ? -kEdge : 0, y + 1 < shape_.y ? kEdge : 0, z > 0 ? -kBlockRows : 0,
             z + 1 < shape_.z ? kBlockRows : 0}};
  }

  // Calls use(tap, value) for each tap in order. Past a face of the block, the value on it stands
  // in.
  template <class Use>
  CUBELET_HOST_DEVICE void for_taps(int z, int y, int x, Use use) const {
    const int at = PlainLayout::at(z, y, x);
    const Steps steps = steps_across(z, y);
    CUBELET_UNROLL
    for (int back = 0; back < kHistoryFrames; ++back) use(back, frames_[back][at]);
    CUBELET_UNROLL
    for (int back = 0; back < kHistoryFrames; ++back) {
      const Real* here = frames_[back] + at;
      const Real left = here[-1], own = here[0], right = here[1];
      const int first = kHistoryFrames + 6 * back;
      use(first, has_bit(~1U, x) ? left : own);
      use(first + 1, has_bit(~0U >> (kEdge - shape_.x) >> 1, x) ? right : own);
      CUBELET_UNROLL
      for (int side = 0; side < 4; ++side) use(first + 2 + side, here[steps.of[side]]);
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

// Leaves the guess in its spare tile.
template <class Team>
CUBELET_STAGE void guess_from_frames(Team& team, Shape shape, int frame, const Taps& taps) {
  using Real = typename Team::Real;
  const History<Real> history(team, shape, frame);
  Real* guess = team.spare(kGuessSpare);
  Real held[kFrameTaps];
  Real* weights = Team::kSolo ? held : reinterpret_cast<Real*>(team.notes().reals);
  team.tasks(kFrameTaps, [&](int tap) {
    const int k = history.rank_of(tap);
    weights[tap] = k < 0 || k >= taps.count
                       ? 0
                       : static_cast<Real>(taps.weights[k] * power_of_two(-taps.precision));
  });
  team.guess_frames(history, shape, weights, guess);
}

// Pairs of neighbours, in a run along x. Their loads are then few, and a CPU's vectors can take
// them.
struct NeighbourRun {
  static constexpr int kMostLength = 8;

  Shape first;
  Shape step;  // to the other of each pair
  int length;

  // Spreads n = 0, 1, ... over a block, and over those of its axes that have a length.
  CUBELET_HOST_DEVICE NeighbourRun(int n, Shape shape) {
    int axis = n % 3;
    for (int turn = 0; turn < 2 && shape[axis] == 1; ++turn) axis = (axis + 1) % 3;
    const auto along = [=](int a) { return a == axis && shape[a] > 1 ? 1 : 0; };
    step = {along(0), along(1), along(2)};
    length = min(shape.x - step.x, int{kMostLength});
    first = scattered_place(n, {shape.z - step.z, shape.y - step.y, shape.x - step.x - length + 1});
  }

  // Past `length`, these stay inside a tile, but may be outside the block.
  [[nodiscard]] CUBELET_HOST_DEVICE Shape place(int i) const {
    return {first.z, first.y, first.x + i};
  }
  [[nodiscard]] CUBELET_HOST_DEVICE Shape other(int i) const {
    return {first.z + step.z, first.y + step.y, first.x + step.x + i};
  }
};

// Calls body(run, n, i) for pair i of the n-th NeighbourRun, of `count` pairs in all.
template <class Team, class Body>
CUBELET_HOST_DEVICE void sample_pairs(Team& team, Shape shape, int count, Body body) {
  constexpr int kLength = NeighbourRun::kMostLength;
  constexpr int kOwn = Team::kSolo ? kLength : 1;
  team.tasks(count / kOwn, [&](int task) {
    const int n = task * kOwn / kLength;
    const NeighbourRun run(n, shape);
    team.few(kOwn, [&](int i) { body(run, n, task * kOwn % kLength + i); });
  });
}

// Fits the taps to tile(). What costs bits is what the block's own mode cannot foresee, so the fit
// is to differences between neighbours. `noise` is the size of one that costs nothing.
template <class Team>
CUBELET_STAGE void fit_frame_taps(Team& team, Shape shape, int frame, float noise, Taps& taps) {
  using Real = typename Team::Real;
  using Layout = typename Team::Layout;
  constexpr int kSamples = 896;
  constexpr double kChance = 4;  // the pairs of a run are much alike
  constexpr int kTerms = divide_up(kFrameTaps + 1, 8) * 8;
  struct Memory {
    RowBundle rows[kSamples / kBundleRows];
    float weights[kSamples];
  };
  static_assert(sizeof(Memory) <= sizeof(float) * (kBlockValues - kBlockRows));
  static_assert(sizeof(Square) <= sizeof(BlockNotes::reals));
  static_assert(sizeof(Equations) <= sizeof(BlockNotes::words));
  auto& memory = *reinterpret_cast<Memory*>(team.spare(kOddsSpare));
  // A GPU needs its fast memory for these two.
  Real* slow = team.spare(kGuessSpare);
  auto& products =
      *static_cast<Square*>(Team::kSolo ? static_cast<void*>(slow) : team.notes().reals);
  auto& equations = *static_cast<Equations*>(Team::kSolo ? static_cast<void*>(&products + 1)
                                                         : team.notes().words);
  const History<Real> history(team, shape, frame);
  const int count = history.tap_count();
  const Real* tile = team.tile();
  const uint32_t* mask = team.notes().mask;
  int used = 0;
  sample_pairs(team, shape, kSamples, [&](const NeighbourRun& run, int n, int i) {
    constexpr int kRuns = kBundleRows / NeighbourRun::kMostLength;
    const Shape a = run.place(i);
    const Shape b = run.other(i);
    const bool inside = i < run.length;
    Real changes[kTerms] = {};
    history.for_taps(a.z, a.y, a.x, [&](int tap, Real value) { changes[tap] = value; });
    history.for_taps(b.z, b.y, b.x, [&](int tap, Real value) { changes[tap] -= value; });
    changes[kFrameTaps] = tile[Layout::at(a.z, a.y, a.x)] - tile[Layout::at(b.z, b.y, b.x)];
    float size = 0;
    CUBELET_UNROLL
    for (int k = 0; k < kTerms; ++k) {
      const bool is_there = CUBELET_BOTH(inside, k >= kFrameTaps || history.rank_of(k) >= 0);
      const auto term =
          static_cast<float>(clamp(is_there ? changes[k] : 0, Real{-1e30F}, Real{1e30F}));
      memory.rows[n / kRuns].terms[k][n % kRuns * NeighbourRun::kMostLength + i] = term;
      size += absolute(term);
    }
    const bool absent = CUBELET_EITHER(is_set(mask, a.z, a.y, a.x), is_set(mask, b.z, b.y, b.x));
    memory.weights[n * NeighbourRun::kMostLength + i] =
        (absent ? 0.0F : 1.0F) / (size / static_cast<float>(count + 1) + noise);
    used += CUBELET_BOTH(!absent, size > 0) ? 1 : 0;
  });
  used = team.sum(used);
  const auto bundle_of = [&](int n) {
    return WeighedBundle{memory.rows + n, memory.weights + n * kBundleRows};
  };
  team.template sum_products<kTerms>(kSamples / kBundleRows, bundle_of, products);
  team.each_packed({1, kFrameTaps + 1, kFrameTaps + 1}, [&](int, int a, int b) {
    const auto rank = [&](int term) { return term < kFrameTaps ? history.rank_of(term) : count; };
    if (rank(a) >= 0 && rank(b) >= 0) equations.products[rank(a)][rank(b)] = products[a][b];
  });
  const double population = static_cast<double>(shape.count()) * used / kSamples;
  solve_taps(team, equations, count, population / 4, kChance / max(used, 1), taps);
}

}  // namespace cubelet
