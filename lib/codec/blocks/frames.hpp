// Predicts a block from the same block in earlier frames, with taps that are fitted for it alone.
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

  struct Tap {
    const Real* frame;
    Shape step;
  };
  [[nodiscard]] CUBELET_HOST_DEVICE Tap tap(int k) const {
    const int back = k < depth_ ? k : (k - depth_) / 6;
    const int side = k < depth_ ? 6 : (k - depth_) % 6;
    const auto step = [=](int axis) { return side / 2 == 2 - axis ? side % 2 * 2 - 1 : 0; };
    return {back == 0 ? frames_[0] : (back == 1 ? frames_[1] : frames_[2]),
            {step(0), step(1), step(2)}};
  }
  // Past a face of the block, the value on it stands in.
  [[nodiscard]] CUBELET_HOST_DEVICE const Real* row(const Tap& tap, int z, int y) const {
    return tap.frame + PlainLayout::at(clamp(z + tap.step.z, 0, shape_.z - 1),
                                       clamp(y + tap.step.y, 0, shape_.y - 1), 0);
  }
  [[nodiscard]] CUBELET_HOST_DEVICE Real at(const Tap& tap, int z, int y, int x) const {
    return row(tap, z, y)[clamp(x + tap.step.x, 0, shape_.x - 1)];
  }

 private:
  const Real* frames_[kHistoryFrames];
  Shape shape_;
  int depth_;
};

// Leaves the guess in its spare tile, with zeros outside the block.
template <class Team>
CUBELET_STAGE void guess_from_frames(Team& team, Shape shape, int frame, const Taps& taps) {
  using Real = typename Team::Real;
  const History<Real> history(team, shape, frame);
  Real* guess = team.spare(kGuessSpare);
  clear_spare(team, guess);
  for (int k = 0; k < taps.count; ++k) {
    if (taps.weights[k] == 0) continue;
    const auto weight = static_cast<Real>(taps.weights[k] * power_of_two(-taps.precision));
    const auto tap = history.tap(k);
    team.rows(shape.z * shape.y, [&](int index) {
      const int z = index / shape.y;
      const int y = index - z * shape.y;
      const Real* from = history.row(tap, z, y);
      Real* to = guess + PlainLayout::at(z, y, 0);
      const int edge = tap.step.x < 0 ? 0 : shape.x - 1;
      const int skip = tap.step.x < 0 ? 1 : 0;
      team.lanes(shape.x - (tap.step.x != 0 ? 1 : 0), [&](int x) {
        to[x + skip] = fma(weight, from[x + skip + tap.step.x], to[x + skip]);
      });
      if (tap.step.x != 0 && team.is_first_lane()) to[edge] = fma(weight, from[edge], to[edge]);
    });
  }
}

// Fits the taps to tile(). What costs bits is what the block's own mode cannot foresee, so the fit
// is to differences between neighbours. `noise` is the size of one that costs nothing.
template <class Team>
CUBELET_STAGE void fit_frame_taps(Team& team, Shape shape, int frame, float noise, Taps& taps) {
  using Real = typename Team::Real;
  using Layout = typename Team::Layout;
  constexpr int kSamples = 672;
  struct Memory {
    ProductScratch scratch;
    SampleRow rows[kSamples];
    float weights[kSamples];
  };
  struct Solving {
    Square products;
    Equations equations;
  };
  static_assert(sizeof(Memory) <= sizeof(float) * (kBlockValues - kBlockRows));
  auto& memory = *reinterpret_cast<Memory*>(team.spare(kOddsSpare));
  auto& solving = *reinterpret_cast<Solving*>(team.spare(kGuessSpare));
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
    float* row = memory.rows[n].of;
    float size = 0;
    for (int k = 0; k < kMaxTaps; ++k) {
      Real change = 0;
      if (k < count) {
        const auto tap = history.tap(k);
        change = history.at(tap, z, y, x) - history.at(tap, other.z, other.y, other.x);
      } else if (k == count) {
        change = tile[Layout::at(z, y, x)] - tile[Layout::at(other.z, other.y, other.x)];
      }
      row[k] = static_cast<float>(clamp(change, Real{-1e30F}, Real{1e30F}));
      size += absolute(row[k]);
    }
    const bool present = !is_set(mask, z, y, x) && !is_set(mask, other.z, other.y, other.x);
    memory.weights[n] = present ? 1 / (size / static_cast<float>(count + 1) + noise) : 0;
    used += present && size > 0 ? 1 : 0;
  });
  used = team.sum(used);
  sum_products(
      team, kSamples,
      [&](int n, int k) { return static_cast<double>(memory.rows[n].of[k]) * memory.weights[n]; },
      memory.scratch, solving.products);
  team.items(kMaxTaps * kMaxTaps, [&](int at) {
    solving.equations.products[at >> 5][at & 31] = solving.products[at >> 5][at & 31];
  });
  const double population = static_cast<double>(shape.count()) * used / kSamples;
  solve_taps(team, solving.equations, count, population / 4, 1.0 / max(used, 1), taps);
}

}  // namespace cubelet
