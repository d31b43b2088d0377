// Learns the predictor's taps from the samples' rows, and codes them.
#pragma once

#include "codec/blocks/body/batch.hpp"

namespace cubelet {

// The place that has the most neighbours in a brick of this shape.
CUBELET_HOST_DEVICE int inner_place(Shape brick) {
  const Shape block{min(brick.z, kEdge), min(brick.y, kEdge), min(brick.x, kEdge)};
  return row_place(block, block.z - 1, min(block.y - 1, 2)) * kPlacesX +
         column_place(block, min(block.x - 1, 2));
}

// Of each sample. Many samples are short blocks, and all their rows would gain under 0.1%.
CUBELET_HOST_DEVICE int fitted_rows(const Learning& learning) {
  return learning.sample_count > 3 * kMaxSamples / 4 ? kSampleRows / 2 : kSampleRows;
}

// Solves for one place, from the products of neighbours less the value itself.
template <class Team>
CUBELET_HOST_DEVICE void solve_place(Team& team, const Square& products, int place,
                                     double population, double chance, Equations& equations,
                                     Taps& taps) {
  const uint32_t present = neighbours_at(place);
  const int count = count_ones(present) - 1;
  if (count < 1 || !(population > 0)) return team.once([&] { taps = {}; });
  const int base = trailing_zeros(present);
  const auto nth = [=](int n) {
    uint32_t left = present;
    for (int i = 0; i <= n; ++i) left &= left - 1;
    return trailing_zeros(left);
  };
  // Each term is a neighbour less the first. The last is the value itself less the first.
  team.rows(count + 1, [&](int i) {
    const int a = i < count ? nth(i) : -1;
    team.spread(kMaxTaps, [&](int b) {
      if (b != base && (present >> b & 1) == 0) return;
      // The first neighbour's own place serves for the value itself.
      const int j = b == base ? count : count_ones(present & ((1U << b) - 1)) - 1;
      if (j > i) return;
      const double own = a < 0 ? 0 : products[base][a];
      const double both = a < 0 ? 0 : products[b][a];
      equations.products[i][j] =
          both - own - (b == base ? 0 : products[base][b]) + products[base][base];
    });
  });
  solve_taps(team, equations, count, population, chance, taps);
}

// Bits grow as the logarithm of a miss, so rows weigh less where misses are large. The first round
// guesses the misses, and each later one takes them from the taps of the one before.
struct WeighRowsStep {
  static constexpr int kThreads = 512;
  struct Scratch {
    Equations equations;
    Square products;
    Taps taps;
    float spread[kMaxTaps];
    float usual[kMaxSamples];
  };

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int index, Scratch& scratch) {
    const int model = index % kModels;
    Brick& brick = batch.bricks[index / kModels];
    const Learning& learning = brick.learning;
    uint32_t chosen = 0;
    team.tasks(learning.sample_count, [&](int n) {
      if (learning.samples[n].model == model && learning.samples[n].has_rows) chosen |= 1U << n;
    });
    chosen = team.any_bits(chosen);
    if (chosen == 0) return;
    const int count = learning.sample_count * kSampleRows;
    float* weights = learning.weights + model * count;
    Square& products = scratch.products;
    const int place = inner_place(batch.jobs[index / kModels].values.shape);
    const bool lossy = brick.map.lossy;
    constexpr int kRounds = 3;  // two lose 1% on a field that is mostly zeros
    for (int round = 0; round < kRounds; ++round) {
      if (round > 0) solve_place(team, products, place, 1e7, 0, scratch.equations, scratch.taps);
      team.rows(1, [&](int) {
        spread_taps(team, round == 0 ? nullptr : &scratch.taps, place, scratch.spread);
      });
      // Only the last round needs all the rows.
      const int used = round + 1 < kRounds ? kSampleRows / 4 : fitted_rows(learning);
      const int64_t squares =
          weigh(team, learning, chosen, used, lossy ? 0.7F : 0.3F, weights, scratch);
      const auto bundle_of = [=, rows = learning.rows](int n) {
        const int row = row_of(n * kBundleRows, used);
        return WeighedBundle{rows + row / kBundleRows, weights + row};
      };
      team.template sum_products<kMaxTaps>(learning.sample_count * used / kBundleRows, bundle_of,
                                           products);
      // Decoded neighbours carry the quantiser's error, which taps must not magnify.
      if (lossy)
        team.items(kMaxTaps, [&](int k) {
          products[k][k] += static_cast<double>(squares) / kFixedOne * 0.22;
        });
    }
    copy_record(team, products, learning.products[model]);
    team.once([&] { brick.models[model].taps = batch.pool.take<Taps>(kPlaces); });
  }

 private:
  static constexpr float kFixedOne = 0x1p44F;

  // The n-th of the first `used` rows of every sample. That is a power of two.
  CUBELET_HOST_DEVICE static int row_of(int n, int used) {
    return (n >> trailing_zeros(static_cast<uint32_t>(used))) * kSampleRows + (n & (used - 1));
  }

  // Returns the sum of the squared weights, in fixed point.
  template <class Team>
  CUBELET_HOST_DEVICE static int64_t weigh(Team& team, const Learning& learning, uint32_t chosen,
                                           int used, float least, float* weights,
                                           Scratch& scratch) {
    const Shape bundles{1, learning.sample_count * used / kBundleRows, kBundleRows};
    team.each_packed(bundles, [&, rows = learning.rows](int, int bundle, int n) {
      const int first = row_of(bundle * kBundleRows, used);
      const RowBundle& own = rows[first / kBundleRows];
      const bool is_chosen = (chosen >> (first / kSampleRows) & 1) != 0;
      float miss = 0;
      float size = 0;
      CUBELET_UNROLL
      for (int k = 0; k < kMaxTaps; ++k) {
        miss += scratch.spread[k] * own.terms[k][n];
        size += absolute(own.terms[k][n]);
      }
      weights[first + n] = CUBELET_BOTH(size > 0, is_chosen) ? absolute(miss) : -1;
    });
    team.rows(learning.sample_count, [&](int sample) {
      int logs = 0;
      int count = 0;
      team.spread(kSampleRows / 4, [&](int n) {
        const float miss = weights[sample * kSampleRows + n];
        logs += miss < 0 ? 0 : coarse_log2(miss + least);
        count += miss < 0 ? 0 : 1;
      });
      logs = team.sum_of_lanes(logs);
      count = team.sum_of_lanes(count);
      if (!team.is_first_lane()) return;
      scratch.usual[sample] =
          coarse_exp2(static_cast<float>(logs) / static_cast<float>(max(count, 1)));
    });
    int64_t squares = 0;
    team.each_packed({1, learning.sample_count, used}, [&](int, int sample, int n) {
      const int row = sample * kSampleRows + n;
      const float miss = weights[row];
      const float usual = max(scratch.usual[sample], least);
      const float square = miss < 0 ? 0 : 1 / (usual * usual + 0.06F * miss * miss);
      weights[row] = sqrtf(square);
      squares += static_cast<int64_t>(square * kFixedOne);
    });
    return team.sum(squares);
  }
};

struct SolveTapsStep {
  static constexpr int kThreads = 128;
  struct Scratch {
    Equations equations;
    Taps taps;
  };

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int index, Scratch& scratch) {
    const int place = index % kPlaces;
    const int model = index / kPlaces % kModels;
    const Brick& brick = batch.bricks[index / kPlaces / kModels];
    if (brick.models[model].taps == nullptr) return;
    const Learning& learning = brick.learning;
    int population = 0;
    int rows = 0;
    team.tasks(learning.sample_count, [&](int n) {
      const SampledBlock& sample = learning.samples[n];
      if (sample.model != model) return;
      const Shape shape = batch.jobs[index / kPlaces / kModels].shape_of(sample.block);
      population += static_cast<int>(sample.stands_for * share_of(shape, place));
      rows += sample.has_rows
                  ? static_cast<int>(min<int64_t>(fitted_rows(learning), shape.count() / 4 + 1))
                  : 0;
    });
    solve_place(team, learning.products[model], place, team.sum(population), 1.0 / team.sum(rows),
                scratch.equations, scratch.taps);
    team.once([&] { brick.models[model].taps[place] = scratch.taps; });
  }

 private:
  // Of a block's values, those that are at this place.
  CUBELET_HOST_DEVICE static float share_of(Shape shape, int place) {
    Shape counts;
    for (int i = 0; i < kEdge; ++i) {
      counts.z += i < shape.z && min(i, 2) == place / kPlacesX / kPlacesY ? 1 : 0;
      counts.y += i < shape.y && row_place(shape, 0, i) == place / kPlacesX % kPlacesY ? 1 : 0;
      counts.x += i < shape.x && column_place(shape, i) == place % kPlacesX ? 1 : 0;
    }
    return static_cast<float>(counts.count()) / static_cast<float>(shape.count());
  }
};

}  // namespace cubelet
