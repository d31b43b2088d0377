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

// Row n is summed with those of its group, n % kGroups, and then the groups are added in order.
inline constexpr int kProductGroups = 14;

// The rows that are being added up.
struct ProductRows {
  static constexpr int kShare = 4;  // of each group
  static constexpr int kCount = kShare * kProductGroups;
  alignas(64) double of[kCount][kMaxTaps];
};

struct WeighedRows {
  const SampleRow* rows;
  const float* weights;
  int term_count = kMaxTaps;  // the rest of each row is 0
};

// What sum_products gives, in the same order, for a Team of one. Whole rows suit a CPU's vectors.
template <class Team, class RowOf>
CUBELET_HOST_DEVICE void sum_products_alone(Team& team, int count, WeighedRows from, RowOf row_of,
                                            ProductRows& rows, Square& products) {
  memset(products, 0, sizeof products);
  for (int group = 0; group < kProductGroups; ++group) {
    alignas(64) Square sums = {};
    for (int n = group; n < count;) {
      int taken = 0;
      for (; taken < ProductRows::kCount && n < count; ++taken, n += kProductGroups) {
        const int row = row_of(n);
        const double weight = from.weights[row];
        team.lanes(kMaxTaps, [&](int k) { rows.of[taken][k] = from.rows[row].of[k] * weight; });
      }
      team.tasks(from.term_count, [&](int i) {
        alignas(64) double own[kMaxTaps];
        team.lanes(kMaxTaps, [&](int j) { own[j] = sums[i][j]; });
        for (int at = 0; at < taken; ++at) {
          const double term = rows.of[at][i];
          team.lanes(kMaxTaps, [&](int j) { own[j] = fma(term, rows.of[at][j], own[j]); });
        }
        team.lanes(kMaxTaps, [&](int j) { sums[i][j] = own[j]; });
      });
    }
    for (int i = 0; i < from.term_count; ++i)
      team.lanes(kMaxTaps, [&](int j) { products[i][j] += sums[i][j]; });
  }
}

// One group's sums of four terms by four, in a thread's registers. Each four is two pairs that lie
// half a row apart, which keeps a warp's lanes off each other's banks.
class ProductPatch {
 public:
  static constexpr int kSide = 4;
  static constexpr int kCount = 36;  // they cover a triangle

  CUBELET_HOST_DEVICE void add(const double* row, int patch) {
    const int i = first_of(patch);
    const int j = patch - i * (i + 1) / 2;
    CUBELET_UNROLL
    for (int at = 0; at < kSide * kSide; ++at)
      sums_[at] = fma(row[term(i, at / kSide)], row[term(j, at % kSide)], sums_[at]);
  }
  CUBELET_HOST_DEVICE void add_to(double* totals, int patch, bool is_first) const {
    CUBELET_UNROLL
    for (int at = 0; at < kSide * kSide; ++at)
      totals[at * kCount + patch] = (is_first ? 0 : totals[at * kCount + patch]) + sums_[at];
  }
  CUBELET_HOST_DEVICE static double total(const double* totals, int a, int b) {
    const auto four = [](int of) { return of % kHalf / 2; };
    const auto within = [](int of) { return of / kHalf * 2 + of % 2; };
    const int later = four(a) < four(b) ? b : a;
    const int other = a + b - later;
    const int patch = four(later) * (four(later) + 1) / 2 + four(other);
    return totals[(within(later) * kSide + within(other)) * kCount + patch];
  }

 private:
  static constexpr int kHalf = kMaxTaps / 2;

  CUBELET_HOST_DEVICE static int first_of(int patch) {
    int i = 0;
    CUBELET_UNROLL
    for (int k = 1; k < kMaxTaps / kSide; ++k) i += patch >= k * (k + 1) / 2 ? 1 : 0;
    return i;
  }
  CUBELET_HOST_DEVICE static int term(int four, int n) { return 2 * four + n / 2 * kHalf + n % 2; }

  double sums_[kSide * kSide] = {};
};

// The sums over n of the products of the weighed terms of row row_of(n). A Team of many has 16
// warps or more, and each of its threads keeps its one patch and its next terms in registers.
template <class Team, class RowOf>
CUBELET_HOST_DEVICE void sum_products(Team& team, int count, WeighedRows from, RowOf row_of,
                                      ProductRows& rows, Square& products) {
  if constexpr (Team::kSolo) {
    sum_products_alone(team, count, from, row_of, rows, products);
  } else {
    constexpr int kShare = ProductRows::kShare;
    const int group = Team::thread() / ProductPatch::kCount;
    const int patch = Team::thread() % ProductPatch::kCount;
    const auto place = [](int i, int of_group) { return i * kProductGroups + of_group; };
    float terms[kShare] = {}, weights[kShare] = {};
    const auto fetch = [&](int first) {
      CUBELET_UNROLL
      for (int i = 0; i < kShare; ++i) {
        const int n = first + place(i, Team::warp());
        const bool is_used = Team::warp() < kProductGroups && n < count;
        terms[i] = is_used ? from.rows[row_of(n)].of[Team::lane()] : 0;
        weights[i] = is_used ? from.weights[row_of(n)] : 0;
      }
    };
    ProductPatch own;
    fetch(0);
    CUBELET_NO_UNROLL
    for (int first = 0; first < count; first += ProductRows::kCount) {
      CUBELET_UNROLL
      for (int i = 0; i < kShare && Team::warp() < kProductGroups; ++i)
        rows.of[place(i, Team::warp())][Team::lane()] = static_cast<double>(terms[i]) * weights[i];
      team.wait();
      fetch(first + ProductRows::kCount);
      CUBELET_UNROLL
      for (int i = 0; i < kShare && group < kProductGroups; ++i)
        own.add(rows.of[place(i, group)], patch);
      team.wait();
    }
    auto* totals = reinterpret_cast<double*>(&rows);
    CUBELET_NO_UNROLL
    for (int turn = 0; turn < kProductGroups; ++turn) {
      if (group == turn) own.add_to(totals, patch, turn == 0);
      team.wait();
    }
    team.items(kMaxTaps * kMaxTaps, [&](int at) {
      products[at >> 5][at & 31] = ProductPatch::total(totals, at >> 5, at & 31);
    });
  }
}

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
