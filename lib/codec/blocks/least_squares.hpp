// Weighted least squares for up to 31 taps. Every sum has a fixed order, so that all back ends
// find the same taps.
#pragma once

#include "codec/blocks/logarithm.hpp"
#include "codec/blocks/team.hpp"

namespace cubelet {

struct Equations {
  double products[kMaxTaps][kMaxTaps + 1];  // the lower triangle; the target comes last

  // The rest is the solver's, by tap. These three are of the fit that ends with that one.
  double variances[kMaxTaps];
  double saved_bits[kMaxTaps];
  uint8_t precisions[kMaxTaps];
  double shares[kMaxTaps];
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
      team.lanes(below + 1, [&](int n) { m[i][k + 1 + n] -= factor * m[k + 1 + n][k]; });
    });
  }
  double* shares = equations.shares;  // of the variance
  team.items(count,
             [&](int k) { shares[k] = m[k][k] > 0 ? m[count][k] * m[count][k] / m[k][k] : 0; });
  team.tasks(count, [&](int k) {
    double variance = before;
    double pivots = 0;
    bool is_regular = true;
    CUBELET_UNROLL_4
    for (int j = 0; j <= k; ++j) {
      variance = max(variance - shares[j], before * 1e-14);
      pivots += m[j][j];
      is_regular &= m[j][j] > 0;
    }
    const auto contrast =
        static_cast<float>(clamp(population * pivots / (12 * variance * (k + 1)), 1.0, 1e30));
    const int precision = min(static_cast<int>(rough_log2(contrast) / 2 + 0.6F), kMaxTapPrecision);
    const double gain = rough_log2(static_cast<float>(before / variance)) - 1.44 * chance * (k + 1);
    equations.variances[k] = variance;
    equations.precisions[k] = static_cast<uint8_t>(precision);
    equations.saved_bits[k] =
        is_regular ? population * gain / 2 - (k + 1) * max(precision + 0.5, 2.5) : 0;
  });
  const int used = team.share([&] {
    double most = 0;
    int best = 0;
    CUBELET_UNROLL_4
    for (int k = 0; k < count; ++k) {
      best = equations.saved_bits[k] > most ? k + 1 : best;
      most = max(equations.saved_bits[k], most);
    }
    taps = {};
    taps.count = static_cast<uint8_t>(best);
    taps.precision = best > 0 ? equations.precisions[best - 1] : 0;
    return best;
  });
  const Fit fit{before, used > 0 ? equations.variances[used - 1] : before};
  const double one = power_of_two(taps.precision);
  double* rests = equations.shares;
  team.items(used, [&](int k) {
    rests[k] = m[count][k] * one;
    m[k][k] = 1 / m[k][k];
  });
  for (int k = used - 1; k >= 0; --k) {
    team.rows(1, [&](int) {
      const double weight = nearest(clamp(rests[k] * m[k][k], -15 * one, 15 * one));
      team.lanes(k, [&](int j) { rests[j] -= m[k][j] * weight; });
      if (team.is_first_lane()) taps.weights[k] = static_cast<int32_t>(weight);
    });
  }
  return fit;
}

// Spreads n = 0, 1, ... evenly over a box, in no step with its rows and planes.
CUBELET_HOST_DEVICE Shape scattered_place(uint32_t n, Shape box) {
  const auto along = [=](uint32_t multiplier, int length) {
    return static_cast<int>(((n * multiplier + 0x80000000U) >> 16) * length >> 16);
  };
  return {along(0xd1b54a33, box.z), along(0xabc98389, box.y), along(0x8cb92ba7, box.x)};
}

}  // namespace cubelet
