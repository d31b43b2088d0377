// Weighted least squares for up to 31 taps. Every sum has a fixed order, so that all back ends
// find the same taps.
#pragma once

#include "codec/blocks/logarithm.hpp"
#include "codec/blocks/team.hpp"

namespace cubelet {

struct alignas(16) SampleRow {
  float of[kMaxTaps];
};
using Square = double[kMaxTaps][kMaxTaps];

struct ProductScratch {
  static constexpr int kGroups = 4;
  static constexpr int kRows = 48;
  static constexpr int kSide = 4;  // of the patch that a thread sums
  static constexpr int kPatches = 36;

  alignas(64) double rows[kRows][kMaxTaps];
  alignas(64) double sums[kGroups * kPatches][kSide * kSide + 1];
};

// The sums over n of term(n, i) * term(n, j).
template <class Team, class Term>
CUBELET_HOST_DEVICE void sum_products(Team& team, int count, Term term, ProductScratch& scratch,
                                      Square& products) {
  using Scratch = ProductScratch;
  constexpr int kSide = Scratch::kSide;
  constexpr int kShare = Scratch::kRows / Scratch::kGroups;
  constexpr int kTasks = Scratch::kGroups * Scratch::kPatches;
  team.items(kTasks, [&](int task) {
    for (double& sum : scratch.sums[task]) sum = 0;
  });
  for (int first = 0; first < count; first += Scratch::kRows) {
    constexpr int kLoaders = 16;
    team.rows(kLoaders, [&](int loader) {
      team.lanes(kMaxTaps, [&](int k) {
        double values[Scratch::kRows / kLoaders];
        CUBELET_UNROLL
        for (int i = 0; i < Scratch::kRows / kLoaders; ++i) {
          const int n = first + i * kLoaders + loader;
          values[i] = term(min(n, count - 1), k) * (n < count ? 1 : 0);
        }
        CUBELET_UNROLL
        for (int i = 0; i < Scratch::kRows / kLoaders; ++i)
          scratch.rows[i * kLoaders + loader][k] = values[i];
      });
    });
    team.tasks(kTasks, [&](int task) {
      const int patch = task % Scratch::kPatches;
      const int i = static_cast<int>((sqrtf(8.0F * static_cast<float>(patch) + 1.5F) - 1) / 2);
      const int j = patch - i * (i + 1) / 2;
      const auto* group = scratch.rows + task / Scratch::kPatches * kShare;
      double sums[kSide][kSide];
      memcpy(sums, scratch.sums[task], sizeof sums);
      for (int n = 0; n < kShare; ++n) {
        CUBELET_UNROLL
        for (int a = 0; a < kSide; ++a) {
          team.few(kSide, [&](int b) {
            sums[a][b] = fma(group[n][i * kSide + a], group[n][j * kSide + b], sums[a][b]);
          });
        }
      }
      memcpy(scratch.sums[task], sums, sizeof sums);
    });
  }
  team.items(kMaxTaps * kMaxTaps, [&](int at) {
    const int i = max(at >> 5, at & 31);
    const int j = min(at >> 5, at & 31);
    const int patch = i / kSide * (i / kSide + 1) / 2 + j / kSide;
    double sum = 0;
    for (int group = 0; group < Scratch::kGroups; ++group) {
      sum += scratch.sums[group * Scratch::kPatches + patch][i % kSide * kSide + j % kSide];
    }
    products[at >> 5][at & 31] = sum;
  });
}

struct Equations {
  double products[kMaxTaps][kMaxTaps + 1];  // the lower triangle; the target comes last
};

struct Fit {
  double variance_before;
  double variance_after;
};

// Fits the first few of `count` taps: as many, and as finely, as pay for their own bits among
// `population` values. `chance` is the part of the variance that a useless tap seems to explain.
// Each tap makes up for the rounding of those after it.
template <class Team>
CUBELET_HOST_DEVICE Fit solve_taps(Team& team, Equations& equations, int count, double population,
                                   double chance, Taps& taps) {
  auto& m = equations.products;
  const double before = m[count][count] + 1e-200;
  team.wait();
  team.items(count, [&](int i) { m[i][i] = m[i][i] * (1 + 1e-12) + before * 1e-12; });
  // L D L^T, with D on the diagonal and L D below it.
  for (int k = 0; k < count; ++k) {
    const double inverse = m[k][k] > 0 ? 1 / m[k][k] : 0;
    team.rows(count - k, [&](int below) {
      const int i = k + 1 + below;
      const double factor = m[i][k] * inverse;
      team.spread(below + 1, [&](int n) { m[i][k + 1 + n] -= factor * m[k + 1 + n][k]; });
    });
  }
  const double after = team.share([&] {
    double variance = before;
    double best_variance = before;
    double best_bits = 0;
    double pivots = 0;
    taps = {};
    for (int k = 0; k < count && m[k][k] > 0; ++k) {
      variance = max(variance - m[count][k] * m[count][k] / m[k][k], before * 1e-14);
      pivots += m[k][k];
      const auto contrast =
          static_cast<float>(clamp(population * pivots / (12 * variance * (k + 1)), 1.0, 1e30));
      const int precision =
          min(static_cast<int>(rough_log2(contrast) / 2 + 0.6F), kMaxTapPrecision);
      const double gain =
          rough_log2(static_cast<float>(before / variance)) - 1.44 * chance * (k + 1);
      const double bits = population * gain / 2 - (k + 1) * max(precision + 0.5, 2.5);
      if (bits <= best_bits) continue;
      best_bits = bits;
      best_variance = variance;
      taps.count = static_cast<uint8_t>(k + 1);
      taps.precision = static_cast<uint8_t>(precision);
    }
    const double one = power_of_two(taps.precision);
    for (int k = taps.count - 1; k >= 0; --k) {
      double sum = m[count][k] * one;
      for (int j = k + 1; j < taps.count; ++j) sum -= m[j][k] * taps.weights[j];
      taps.weights[k] = static_cast<int32_t>(nearest(clamp(sum / m[k][k], -15 * one, 15 * one)));
    }
    return best_variance;
  });
  return {before, after};
}

// Spreads n = 0, 1, ... evenly over a box, in no step with its rows and planes.
CUBELET_HOST_DEVICE Shape scattered_place(uint32_t n, Shape box) {
  const auto along = [=](uint32_t multiplier, int length) {
    return static_cast<int>(((n * multiplier + 0x80000000U) >> 16) * length >> 16);
  };
  return {along(0xd1b54a33, box.z), along(0xabc98389, box.y), along(0x8cb92ba7, box.x)};
}

}  // namespace cubelet
