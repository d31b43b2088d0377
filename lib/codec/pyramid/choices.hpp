// What the encoder of a pyramid chooses from samples: its kind, its levels, its steps and its taps.
#pragma once

#include "codec/pyramid/values.hpp"

namespace cubelet::pyramid {

// Spreads n = 0, 1, ... evenly over 0 to count - 1.
CUBELET_HOST_DEVICE int scattered_index(uint32_t n, int count) {
  return static_cast<int>(uint64_t{n * 0x9e3779b9U + 0x80000000U} * count >> 32);
}

CUBELET_HOST_DEVICE Shape place_in(Shape box, int index) {
  return {index / box.x / box.y, index / box.x % box.y, index % box.x};
}

// True for small whole numbers that are mostly 0, and that lie in no patches as labels do.
template <class Team>
CUBELET_STAGE bool are_sparse_counts(Team& team, const BrickJob& job, const ValueMap& map) {
  constexpr int kCount = 1024;
  const auto bits_at = [&](int index) { return read_bits(value_at(job, index), 0, 0, 0); };
  int zeros = 0;
  int others = 0;
  int doubts = 0;
  team.tasks(kCount, [&](int n) {
    const int index = scattered_index(n, static_cast<int>(job.value_count()));
    const uint64_t bits = bits_at(index);
    const double value = is_missing(map.missing, map.type, bits) ? -1 : to_double(map.type, bits);
    if (value < 0 || value > kLargestCount) return;
    zeros += value == 0 ? 1 : 0;
    others += value == 0 ? 0 : 1;
    doubts += value != floor(value) || (value > 0 && bits == bits_at(max(index - 1, 0))) ? 1 : 0;
  });
  others = team.sum(others);
  zeros = team.sum(zeros);
  return zeros > others && 2 * team.sum(doubts) <= others + 2;
}

// Work values are then the counts themselves.
CUBELET_HOST_DEVICE void map_counts(uint64_t highest_key, ValueMap& map) {
  uint64_t highest = bits_of_key(map.type, max(highest_key, key_of(map.type, 0)));
  if (!is_float(map.type)) highest = min(highest, static_cast<uint64_t>(kLargestCount));
  map.error_mode = ErrorMode::kAbsolute;
  map.lossy = map.anchored = true;
  map.wide = map.by_plane = false;
  map.scale = {1, 0, highest, 0};
}

CUBELET_HOST_DEVICE StepRule choose_steps(const ValueMap& map, bool of_counts) {
  constexpr int kTwoUnits = 64;
  if (of_counts) return {2 * kTwoUnits, 0, 0, 2 * kTwoUnits};
  // No jump across the brick's range may need a code that is too large.
  const auto reach = static_cast<float>(clamp(linear_gauge(map, map.scale).reach(), 1.0, 0x1p17));
  const int most = max(static_cast<int>(64 * (17 - rough_log2(reach))), kTwoUnits);
  // On maps and peaks, one more or less for each halving costs under 1%.
  if (map.error_mode != ErrorMode::kAverage) return {kTwoUnits, 3, 0, min(most, 192)};
  return {kTwoUnits, 22, 14, min(most, 384)};
}

// Halves the axes along which the level is about as smooth as along its smoothest. `work` has the
// values of the whole brick, and `spacing` is that of the level.
template <class Team>
CUBELET_STAGE int choose_halving(Team& team, const float* work, Shape whole, Shape shape,
                                 Shape spacing) {
  constexpr int kSamples = 512;
  constexpr int kSlack = 5 * kLogOne / 8;  // in bits a value
  const int pitches[3] = {spacing.z * whole.y * whole.x, spacing.y * whole.x, spacing.x};
  const int axes = long_axes(shape);
  if (count_ones(axes) == 1 || shape.count() < kLeastFittedBand) return axes;
  int costs[3] = {};
  int least = INT32_MAX;
  for (int axis = 0; axis < 3; ++axis) {
    if ((axes >> axis & 1) == 0) continue;
    const auto count = static_cast<int>(shape.count());
    int sum = 0;
    int used = 0;
    team.tasks(min(kSamples, count), [&](int n) {
      const Shape at = place_in(shape, scattered_index(n, count));
      const int length = shape[axis];
      const int i = min(at[axis] | 1, length - 1 - length % 2);
      const ptrdiff_t pitch = pitches[axis];
      const float* here = work + (at.z * pitches[0] + at.y * pitches[1] + at.x * pitches[2]) +
                          (i - at[axis]) * pitch;
      const float miss = absolute(*here - predict_anywhere(here, pitches[axis], i, length));
      if (*here >= kFirstGap || miss > 0x1p30F) return;
      sum += coarse_log2(1 + 4 * miss);
      ++used;
    });
    used = team.sum(used);
    sum = team.sum(sum);
    costs[axis] = used > 0 ? sum / used : 0;
    least = min(least, costs[axis]);
  }
  int halved = 0;
  for (int axis = 0; axis < 3; ++axis) halved |= (costs[axis] <= least + kSlack ? 1 : 0) << axis;
  return halved & axes;
}

template <class Team>
CUBELET_HOST_DEVICE void choose_levels(Team& team, const float* work, Shape whole,
                                       Pyramid& pyramid) {
  PyramidLevel level{whole};
  Shape spacing{1, 1, 1};
  for (bool is_root = false; !is_root; level.shape = level.coarser()) {
    is_root = long_axes(level.shape) == 0;
    level.halved = pyramid.of_counts || is_root
                       ? long_axes(level.shape)
                       : apart<choose_halving<Team>>(team, work, whole, level.shape, spacing);
    team.once([&] { pyramid.levels[pyramid.level_count++] = level; });
    spacing = {spacing.z * level.stride(0), spacing.y * level.stride(1),
               spacing.x * level.stride(2)};
  }
}

// From the miss of a guess to its code.
struct BandQuantiser {
  float step;
  float per_step;
  float dead_zone;  // steps that a bit is worth
  bool sinks_zeros;
  float low;  // the work values that decoded ones are held between
  float high;

  [[nodiscard]] CUBELET_HOST_DEVICE float code(float work, float guess, int unrest) const {
    const float steps = (work - guess) * per_step;
    const float rarity = rough_log2(1 + 64 / (static_cast<float>(unrest) + 1.25F));
    const float rounding = 0.5F - dead_zone * rarity;
    const bool sinks = CUBELET_BOTH(sinks_zeros, work == 0);
    const float reach = absolute(steps) + (sinks ? (guess > 0 ? 1.001F : -0x1p30F) : rounding);
    const auto size =
        static_cast<float>(static_cast<int>(clamp<float>(reach, 0, kLargestMagnitude)));
    return steps < 0 ? 0 - size : size;
  }
};

CUBELET_RARE inline BandQuantiser quantiser_for(const ValueMap& map, bool of_counts, float step) {
  const bool average = map.error_mode == ErrorMode::kAverage;
  const AnyConverter<float> converter(map, map.scale);
  const bool is_held = !map.by_plane && !of_counts;
  return {step,
          1 / step,
          average ? 0.045F : 0,
          is_held && sinks_zeros(map),
          is_held ? converter.to_work(map.scale.lowest) : -kFirstGap,
          is_held ? converter.to_work(map.scale.highest) : kFirstGap};
}

// Where most codes are 0, errors can lean one way, as they do beside peaks. Shifting the guesses
// brings their mean back, and the codes still keep the bound.
template <class Team>
CUBELET_STAGE int choose_shift(Team& team, const BandBox box, const BandQuantiser quantiser,
                               const float* values, const float* guesses, const uint16_t* unrest) {
  constexpr int kSamples = 2048;
  constexpr float kOne = 256;
  constexpr float kLeaning = 0.04F;
  const auto mean_error = [&](int shift) {
    int sum = 0;
    int used = 0;
    team.tasks(kSamples, [&](int n) {
      const int rank = scattered_index(n, box.count());
      const auto [z, y, x] = place_in(box.shape, rank);
      const float work = values[box.at(z, y, x)];
      if (work >= kFirstGap) return;
      const float guess = shifted(guesses[rank], shift);
      const float decoded = fma(quantiser.code(work, guess, unrest[rank]), quantiser.step, guess);
      sum += static_cast<int>(
          nearest(clamp(clamp(decoded, quantiser.low, quantiser.high) - work, -4.0F, 4.0F) * kOne));
      ++used;
    });
    used = team.sum(used);
    return static_cast<float>(team.sum(sum)) / (kOne * static_cast<float>(used + 64));
  };
  int best = 0;
  float least = kFirstGap;
  CUBELET_NO_UNROLL
  for (int turn = 0, shift = 0; turn < 5 && least > kLeaning; ++turn) {
    const float error = mean_error(shift);
    if (absolute(error) > 0.9F * least) break;
    best = shift;
    least = absolute(error);
    const int move = 1 + static_cast<int>(48 * (least - kLeaning));
    shift = clamp(shift + (error > 0 ? -move : move), -kLargestShift, kLargestShift);
  }
  return best;
}

struct FitScratch {
  static constexpr int kSlices = 16;

  double sums[kSlices][kMostRings][kMostRings];
  Equations equations;
};

// What each ring adds to the first pair, and last, what the stencil misses.
struct alignas(16) RingRow {
  float of[kMostRings];
};
inline constexpr int kMostFitSamples = 4096;

// Fits the band's taps to its values as they were, from neighbours as they will be decoded.
template <class Team>
CUBELET_STAGE void fit_taps(Team& team, Band& band, LevelArrays arrays, const uint16_t* unrest,
                            RingRow* rows, FitScratch& scratch) {
  constexpr int kRun = 4;  // of samples along x, which share their cache lines
  constexpr int kMostTries = 8;
  const Stencil& stencil = band.stencil;
  const int tap_count = stencil.ring_count - 1;
  const int count = band.box.count();
  const int samples = min(clamp(count / 12, 512, kMostFitSamples), count);
  const float per_step = 1 / band.step;
  int used = 0;
  int tries = 0;
  int weight_sum = 0;
  team.tasks(samples, [&](int n) {
    // Where few codes are not 0, the samples must find them.
    int rank = n;
    for (int turn = 0; turn < kMostTries && count > samples; ++turn) {
      rank = scattered_index(n / kRun + turn * samples, count);
      ++tries;
      if (unrest[rank] > 0) break;
    }
    if (count > samples) rank = min(rank + n % kRun, count - 1);
    const auto [z, y, x] = place_in(band.box.shape, rank);
    const float* here = arrays.values + band.box.at(z, y, x);
    RingRow row = rows[n] = {};
    if (*here >= kFirstGap) return;
    const float first = stencil.pair(here, 0);
    float miss = *here - first / 2;
    float changes[kPairs];
    CUBELET_UNROLL
    for (int k = 1; k < kPairs; ++k) changes[k] = stencil.pair(here, k) - first;
    float of_ring = 0;
    CUBELET_UNROLL
    for (int k = 1; k < kPairs; ++k) {
      if (k >= stencil.pair_count) break;
      of_ring = changes[k] + (stencil.rings[k] == stencil.rings[k - 1] ? of_ring : 0);
      row.of[stencil.rings[k] - 1] = of_ring;
      miss -= stencil.weights[k] * changes[k];
    }
    row.of[tap_count] = miss;
    // Bits grow with the logarithm of a miss, so busy places count for less.
    const float size = 1 + static_cast<float>(unrest[rank]) / 64 + 0.7F * absolute(miss) * per_step;
    const float weight = 1 / sqrtf(size * sqrtf(size));
    for (float& term : row.of) term *= weight * per_step;
    rows[n] = row;
    weight_sum += static_cast<int>(weight * weight * 4096);
    ++used;
  });
  used = team.sum(used);
  // Misses that are smaller than a step cost next to nothing, so there is less to gain by them.
  const double floor = team.sum(weight_sum) * (0.1 / 4096);
  constexpr int kSlices = FitScratch::kSlices;
  if constexpr (Team::kSolo) {
    for (int slice = 0; slice < kSlices; ++slice) {
      for (int i = 0; i <= tap_count; ++i) {
        double sums[kMostRings] = {};
        for (int n = slice; n < samples; n += kSlices) {
          team.lanes(kMostRings, [&](int j) { sums[j] += double{rows[n].of[i]} * rows[n].of[j]; });
        }
        memcpy(scratch.sums[slice][i], sums, sizeof sums);
      }
    }
  } else {
    team.items(kSlices * kMostRings * kMostRings, [&](int task) {
      const auto [slice, i, j] = place_in({kSlices, kMostRings, kMostRings}, task);
      double sum = 0;
      constexpr int kAhead = 16;
      for (int first = slice; first < samples && i <= tap_count; first += kAhead * kSlices) {
        CUBELET_UNROLL
        for (int n = first; n < first + kAhead * kSlices; n += kSlices) {
          const RingRow& row = rows[min(n, samples - 1)];
          sum += double{row.of[i]} * (n < samples ? row.of[j] : 0);
        }
      }
      scratch.sums[slice][i][j] = sum;
    });
  }
  const double population = static_cast<double>(count) * used / max(team.sum(tries), samples);
  team.closely([&](auto& close) {
    close.items(kMostRings * (tap_count + 1), [&](int at) {
      const int i = at / kMostRings;
      const int j = at % kMostRings;
      double sum = i != j ? 0 : (i == tap_count ? floor : 0.5);
      for (const auto& slice : scratch.sums) sum += slice[i][j];
      scratch.equations.products[i][j] = sum;
    });
    solve_taps(close, scratch.equations, tap_count, population, 1.0 / max(used, 1), band.taps);
    close.once([&] { band.stencil.add(band.taps); });
  });
}

}  // namespace cubelet::pyramid
