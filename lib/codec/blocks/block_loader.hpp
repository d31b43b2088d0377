// Brings the block on a Team's shared state into tile(), as its modes take it, and starts the
// shared state's trial.
#pragma once

#include "codec/blocks/block_decoder.hpp"

namespace cubelet {

template <class Team>
CUBELET_HOST_DEVICE void load_masks(Team& team) {
  SharedState& shared_state = team.shared_state();
  team.once([&] {
    shared_state.trial = {};
    shared_state.trial.masked = shared_state.plan.masked;
    shared_state.trial.patterns[0] = shared_state.plan.patterns[0];
    shared_state.trial.patterns[1] = shared_state.plan.patterns[1];
  });
  apart<find_masks<Team>>(team, shared_state.site.values, shared_state.map.missing,
                          shared_state.plan.masks_zeros, shared_state.trial,
                          shared_state.plan.signs);
}

// About the bits a value, in kLogOne, that the guess saves on the differences between neighbours.
template <class Team>
CUBELET_HOST_DEVICE int gain_of_guess(Team& team, Shape shape) {
  constexpr int kSamples = 1024;
  const auto* tile = team.tile();
  const auto* guess = team.spare(kGuessSpare);
  const auto bits = [](auto step) {
    return coarse_log2(min(1 + absolute(static_cast<float>(step)), 0x1p64F));
  };
  int sum = 0;
  int count = 0;
  sample_pairs(team, shape, kSamples, [&](const NeighbourRun& run, int, int i) {
    const Shape a = run.place(i);
    const Shape b = run.other(i);
    const auto own = tile[Team::Layout::at(a.z, a.y, a.x)] - tile[Team::Layout::at(b.z, b.y, b.x)];
    const auto guessed =
        guess[PlainLayout::at(a.z, a.y, a.x)] - guess[PlainLayout::at(b.z, b.y, b.x)];
    const int saved = bits(own) - bits(own - guessed);
    sum += i < run.length ? saved : 0;
    count += i < run.length ? 1 : 0;
  });
  return team.sum(sum) / team.sum(count);
}

// Whether the guess leaves a wavelet spectrum that is cheaper by more than its taps cost.
template <class Team, class Subtract>
CUBELET_HOST_DEVICE bool subtract_if_sparser(Team& team, Shape shape, const Taps& taps,
                                             Subtract subtract) {
  auto* stash = team.spare(kStashSpare);
  save_tile(team, shape, stash);
  Cost saving = -Cost{kSpectrumBit} * taps.count * max<int>(taps.precision, 3);
  CUBELET_NO_UNROLL
  for (int turn = 0; turn < 2; ++turn) {
    team.template wavelet<false>(shape);
    saving += measure_spectrum(team, shape).cost * (turn == 0 ? 1 : -1);
    restore_tile(team, shape, stash);
    if (turn == 0 || saving > 0) subtract();
  }
  return saving > 0;
}

// Takes the guess from earlier frames off tile(), if that leaves less to code.
template <class Team>
CUBELET_STAGE void subtract_frames(Team& team, bool is_exact) {
  using Real = typename Team::Real;
  constexpr int kSlack = kLogOne * 3 / 16;  // a quarter loses 0.7% on the size page's series
  constexpr int kClearGain = kLogOne / 32;  // below it, the wavelet decides
  SharedState& shared_state = team.shared_state();
  const Shape shape = shared_state.site.values.shape;
  const int frame = shared_state.site.frame;
  Taps& taps = shared_state.trial.frame_taps;
  ColumnTaps& last = shared_state.column_taps;
  const auto subtract = [&] {
    beside_spare(team, shape, team.spare(kGuessSpare),
                 [](Real& slot, Real guess) { slot -= guess; });
  };
  int gain = 0;
  CUBELET_NO_UNROLL
  for (bool reuses = last.lasts && last.is_exact == is_exact;; reuses = false) {
    if (reuses) {
      team.once([&] { taps = last.taps; });
    } else {
      fit_frame_taps(team, shape, frame, 1, taps);
    }
    if (taps.count == 0) return;
    guess_from_frames(team, shape, frame, taps);
    gain = gain_of_guess(team, shape);
    if (!reuses) break;
    if (gain + kSlack >= last.gain) return subtract();
  }
  if (gain > kClearGain) subtract();
  const bool pays = gain > kClearGain || subtract_if_sparser(team, shape, taps, subtract);
  team.once([&] {
    if (!pays) taps = {};
    last = {pays && frame >= kHistoryFrames, is_exact, static_cast<int16_t>(gain), taps};
  });
}

// One row in sixteen is sampled: these are the first.
inline constexpr int kSampledPlane = 1;
inline constexpr int kSampledRow = 2;
inline constexpr int kWholeBlockSamples = kBlockValues / 16;

// Calls body(place in tile(), place in a spare) for their values, and returns how many there are.
template <class Team, class Body>
CUBELET_HOST_DEVICE int sample_rows(Team& team, Shape shape, Body body) {
  const Shape sample{divide_up(shape.z, 4), divide_up(shape.y, 4), shape.x};
  team.each(sample, [&](int i, int j, int x) {
    const int z = min(4 * i + kSampledPlane, shape.z - 1);
    const int y = min(4 * j + kSampledRow, shape.y - 1);
    body(Team::Layout::at(z, y, x), PlainLayout::at(z, y, x));
  });
  return static_cast<int>(sample.count());
}

// With few codes that are not 0, the modes that round each value can stay off to one side.
CUBELET_HOST_DEVICE bool may_be_biased(Shape shape, Cost cost) {
  return cost < kBitCost * shape.count();
}

// Of the errors of the sampled values.
struct BiasSum {
  static constexpr int kOne = 256;
  int sum = 0;

  template <class Real>
  CUBELET_HOST_DEVICE void add(Real error) {
    sum += static_cast<int>(clamp(error, Real{-1}, Real{1}) * kOne);
  }
  [[nodiscard]] CUBELET_HOST_DEVICE bool is_large(int samples) const {
    return absolute(static_cast<float>(sum)) > kBiasLimit * kOne * static_cast<float>(samples + 64);
  }
};

// The stash has the sampled values as they were.
template <class Team>
CUBELET_HOST_DEVICE bool is_biased(Team& team, Shape shape, Cost cost) {
  if (!may_be_biased(shape, cost)) return false;
  BiasSum bias;
  const int samples = sample_rows(
      team, shape, [&, tile = team.tile(), from = team.spare(kStashSpare)](int at, int plain) {
        bias.add(tile[at] - from[plain]);
      });
  return BiasSum{team.sum(bias.sum)}.is_large(samples);
}

template <class Team>
CUBELET_HOST_DEVICE void stash_samples(Team& team, Shape shape) {
  sample_rows(team, shape, [tile = team.tile(), to = team.spare(kStashSpare)](int at, int plain) {
    to[plain] = tile[at];
  });
}

template <class Real>
inline constexpr Real kLargestLevel = kLargestCode<Real> / 8;

template <class Real>
CUBELET_HOST_DEVICE CodeFor<Real> level_sample(Real work) {
  constexpr Real kLimit = kLargestLevel<Real>;
  return static_cast<CodeFor<Real>>(nearest(clamp(work, -kLimit, kLimit)));
}

// Takes the mean off tile().
template <class Team>
CUBELET_STAGE void subtract_level(Team& team) {
  using Real = typename Team::Real;
  using Code = CodeFor<Real>;
  SharedState& shared_state = team.shared_state();
  const Shape shape = shared_state.site.values.shape;
  Real* tile = team.tile();
  Code sum = 0;
  Code low = static_cast<Code>(kLargestLevel<Real>);
  Code high = -low;
  const int count = sample_rows(team, shape, [&](int at, int) {
    const Code whole = level_sample(tile[at]);
    sum += whole;
    low = min(low, whole);
    high = max(high, whole);
  });
  const Code level = team.sum(sum) / count;
  const int reach = shared_state.plan.masked ? bit_length(team.most(high) - team.least(low)) : 0;
  team.once([&] {
    shared_state.trial.level = level;
    shared_state.trial.reach = static_cast<uint8_t>(min(reach, kMaxReach<Real>));
    shared_state.trial.snaps = shared_state.plan.snaps;
  });
  const Real offset = static_cast<Real>(level) + shared_state.map.lean;
  if (offset == 0) return;
  change_tile(team, shape, [=](Real work) { return work - offset; });
}

// The end of the scratch tile, which no stage of an exact trial uses.
template <class Team>
CUBELET_HOST_DEVICE uint32_t* stray_rows(Team& team) {
  return reinterpret_cast<uint32_t*>(team.spare(kOddsSpare)) + kBlockValues - kBlockRows;
}

// The exact modes' integers go to `words` too. Returns the bits that their tails take.
template <class Team>
CUBELET_HOST_DEVICE int load_exact(Team& team, CodeFor<typename Team::Real>* words,
                                   uint32_t* strays, bool with_frames) {
  SharedState& shared_state = team.shared_state();
  const int tail_bits = with_numbering<Team>(
      shared_state, shared_state.plan.numbering,
      [&]<class Known>(Known) { return apart<load_numbers<Known, Team>>(team, words, strays); });
  team.once([&] {
    shared_state.trial.level = shared_state.plan.exact_level;
    shared_state.trial.reach = static_cast<uint8_t>(
        min<int>(shared_state.plan.exact_reach, kMaxReach<typename Team::Real>));
    shared_state.trial.numbering = shared_state.plan.numbering;
    shared_state.trial.snaps = false;
    shared_state.trial.frame_taps = {};
  });
  if (!with_frames) return tail_bits;
  if (shared_state.plan.masked) fill_gaps(team, shared_state.site.values.shape);
  apart<subtract_frames<Team>>(team, true);
  if (shared_state.trial.frame_taps.count > 0) offset_words(team, words, false);
  return tail_bits;
}

}  // namespace cubelet
