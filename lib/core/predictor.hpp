// The modes that guess each value from decoded ones before it in raster order. Rows with the same
// y + 2z do not depend on each other, and make a front. What earlier rows add to a guess is summed
// for a whole front at once, and then its rows are walked side by side.
#pragma once

#include "core/logarithm.hpp"
#include "core/team.hpp"

namespace cubelet {

// The neighbours, in the order in which a greedy search on the size page's volumes took them. 52
// would gain 0.014 bits a value.
CUBELET_HOST_DEVICE constexpr Shape neighbour(int k) {
  // An octal digit for each of -z, 2 + y and 2 + x.
  constexpr uint8_t kDigits[kMaxTaps] = {0021, 0012, 0122, 0111, 0020, 0011, 0112, 0121,
                                         0010, 0002, 0132, 0222, 0013, 0003, 0221, 0212,
                                         0231, 0000, 0001, 0014, 0131, 0113, 0120, 0100,
                                         0123, 0233, 0102, 0133, 0101, 0220, 0213, 0130};
  return {-(kDigits[k] >> 6), (kDigits[k] >> 3 & 7) - 2, (kDigits[k] & 7) - 2};
}
inline constexpr int kLeftTap = 0;
inline constexpr int kSecondLeftTap = 4;

// Near a block's faces some neighbours are absent, so each such place has taps of its own.
inline constexpr int kPlacesY = 4;
inline constexpr int kPlacesX = 5;
inline constexpr int kRowPlaces = 3 * kPlacesY;
inline constexpr int kPlaces = kRowPlaces * kPlacesX;

CUBELET_HOST_DEVICE int row_place(Shape shape, int z, int y) {
  return min(z, 2) * kPlacesY + (y < 2 ? y : (y + 1 < shape.y ? 2 : 3));
}

CUBELET_HOST_DEVICE int column_place(Shape shape, int x) {
  return x < 2 ? x : max(x + 5 - shape.x, 2);
}

// A bit for each neighbour that a place has in a whole block. In one that is under 4 long, some of
// them may lie past its end, and count as 0.
CUBELET_HOST_DEVICE uint32_t neighbours_at(int place) {
  const int z = place / kPlacesX / kPlacesY;
  const int y = place / kPlacesX % kPlacesY;
  const int x = place % kPlacesX;
  uint32_t present = 0;
  CUBELET_UNROLL
  for (int k = 0; k < kMaxTaps; ++k) {
    const Shape step = neighbour(k);
    const bool inside = z + step.z >= 0 && y + step.y >= 0 && y + step.y < kPlacesY &&
                        x + step.x >= 0 && x + step.x < kPlacesX;
    present |= (inside ? 1U : 0U) << k;
  }
  return present;
}

// Lorenzo's weights: the other seven corners of a cube, or as many as there are.
CUBELET_HOST_DEVICE int lorenzo_weight(int k) { return k < 4 ? 1 : (k > 4 && k < 8 ? -1 : 0); }

// A place's Taps weigh its neighbours after the first, in order. The first makes their sum 1. A
// place with none, or with null, has Lorenzo's.
template <class Put>
CUBELET_HOST_DEVICE void spread_taps(const Taps* taps, int place, Put put) {
  const uint32_t present = neighbours_at(place);
  const int count = taps == nullptr ? 0 : taps->count;
  const int precision = count == 0 ? 0 : taps->precision;
  const double step = power_of_two(-precision);
  int64_t rest = int64_t{1} << precision;
  int next = -1;
  for (int k = 0; k < kMaxTaps; ++k) {
    int weight = 0;
    if ((present >> k & 1) != 0 && next++ >= 0) {
      weight = count == 0 ? lorenzo_weight(k) : (next <= count ? taps->weights[next - 1] : 0);
    }
    rest -= weight;
    put(k, static_cast<float>(weight * step));
  }
  if (present != 0)
    put(trailing_zeros(present), static_cast<float>(static_cast<double>(rest) * step));
}

inline constexpr int kFrontRows = kEdge / 2;

// The rows of a front, with x first. A pitch of 17 keeps a GPU's warps off each other's banks.
template <class Real, int kPitch>
struct Front {
  alignas(64) Real far[kEdge][kPitch];  // the guess from other rows, and then the decoded value
  alignas(64) Real own[kEdge][kPitch];  // the value or its code, and then the other
  alignas(64) Real near[kPlacesX][2][kFrontRows];
  alignas(64) uint32_t missing[kFrontRows];
};

// Calls start(row, z, y), then the chain's step(row, x, state), then finish(row, z, y).
template <class State, class Team, class Start, class Step, class Finish>
CUBELET_HOST_DEVICE void walk_fronts(Team& team, Shape shape, Start start, Step step,
                                     Finish finish) {
  CUBELET_NO_UNROLL
  for (int front = 0; front < shape.y + 2 * (shape.z - 1); ++front) {
    const int first = max(front - shape.y + 2, 0) / 2;
    const int count = min(shape.z - 1, front / 2) - first + 1;
    team.rows(count, [&](int row) { start(row, first + row, front - 2 * (first + row)); });
    team.template chains<State>(count, shape.x, step);
    team.rows(count, [&](int row) { finish(row, first + row, front - 2 * (first + row)); });
  }
}

// The sum over earlier rows, in two chains that take the neighbours in turn.
template <class Layout, class Real, class Weight>
CUBELET_HOST_DEVICE Real far_guess(const Real* here, int z, Weight weight) {
  const Real* planes[3] = {here, here - min(z, 1) * Layout::kPlanePitch,
                           here - min(z, 2) * Layout::kPlanePitch};
  Real sums[2] = {};
  CUBELET_UNROLL
  for (int k = 0; k < kMaxTaps; ++k) {
    if (k == kLeftTap || k == kSecondLeftTap) continue;
    const Shape step = neighbour(k);
    sums[k & 1] = fma(static_cast<Real>(weight(k)), planes[-step.z][Layout::at(0, step.y, step.x)],
                      sums[k & 1]);
  }
  return sums[0] + sums[1];
}

// Replaces tile() by decoded values. settle(own, guess, is_missing) turns `own`, which came from
// load(z, y, x), into what goes to store(z, y, x, own), and returns the decoded value.
template <class Team, class Load, class Settle, class Store>
CUBELET_HOST_DEVICE void run_predictor(Team& team, Shape shape, const Taps* taps, Load load,
                                       Settle settle, Store store) {
  using Real = typename Team::Real;
  using Layout = typename Team::Layout;
  Real* tile = team.tile();
  const uint32_t* mask = team.notes().mask;
  auto* front = &team.front();
  team.load_taps(shape, taps);
  struct Recent {
    Real left, second_left;
  };
  walk_fronts<Recent>(
      team, shape,
      [&](int row, int z, int y) {
        const int place = row_place(shape, z, y);
        team.front_lanes(
            row,
            [&](int x) {
              return far_guess<Layout>(tile + Layout::at(z, y, x), z,
                                       team.taps_at(shape, place, x));
            },
            [&](int x) { return load(z, y, x); });
        team.lanes(2 * kPlacesX, [&](int i) {
          front->near[i >> 1][i & 1][row] =
              team.tap(place * kPlacesX + (i >> 1), (i & 1) != 0 ? kSecondLeftTap : kLeftTap);
          if (i == 0) front->missing[row] = mask[z * kEdge + y];
        });
      },
      [=](int row, int x, Recent& recent) {
        const auto& near = front->near[column_place(shape, x)];
        const Real guess = fma(near[0][row], recent.left,
                               fma(near[1][row], recent.second_left, front->far[x][row]));
        const Real decoded = settle(front->own[x][row], guess, (front->missing[row] >> x & 1) != 0);
        front->far[x][row] = decoded;
        recent = {decoded, recent.left};
      },
      [&](int row, int z, int y) {
        team.lanes(shape.x, [&](int x) {
          tile[Layout::at(z, y, x)] = front->far[x][row];
          store(z, y, x, front->own[x][row]);
        });
      });
}

// The work values in tile() become decoded ones. A missing value gets code 0, and becomes its
// guess.
template <class Team>
CUBELET_STAGE void predict_forward(Team& team, Shape shape, const Taps* taps, int reach,
                                   CodeFor<typename Team::Real>* codes) {
  using Real = typename Team::Real;
  const auto limit = static_cast<Real>(power_of_two(reach));
  run_predictor(
      team, shape, taps,
      [tile = team.tile()](int z, int y, int x) { return tile[Team::Layout::at(z, y, x)]; },
      [=](Real& own, Real guess, bool missing) {
        const Real code = nearest((own - guess) * Real{0.5});
        own = missing ? 0 : code;
        return missing ? clamp(guess, -limit, limit) : fma(Real{2}, code, guess);
      },
      [=](int z, int y, int x, Real code) { codes[PlainLayout::at(z, y, x)] = to_code(code); });
}

// tile() holds twice each code.
template <class Team>
CUBELET_STAGE void predict_inverse(Team& team, Shape shape, const Taps* taps, int reach) {
  using Real = typename Team::Real;
  const auto limit = static_cast<Real>(power_of_two(reach));
  run_predictor(
      team, shape, taps,
      [tile = team.tile()](int z, int y, int x) { return tile[Team::Layout::at(z, y, x)]; },
      [=](Real& own, Real guess, bool missing) {
        return missing ? clamp(guess, -limit, limit) : guess + own;
      },
      [](int, int, int, Real) {});
}

template <class Real>
CUBELET_HOST_DEVICE WordFor<Real> nearest_word(Real x, Real limit) {
  return static_cast<WordFor<Real>>(static_cast<CodeFor<Real>>(nearest(clamp(x, -limit, limit))));
}

template <class Real>
inline constexpr int kMaxReach = 8 * sizeof(Real) - 2;

// Integers in `words` become codes, or the reverse. Sums wrap round. tile() ends as the integers.
template <class Team>
CUBELET_STAGE void predict_exactly(Team& team, Shape shape, const Taps* taps, int reach,
                                   bool inverse, CodeFor<typename Team::Real>* words) {
  using Real = typename Team::Real;
  using Word = WordFor<Real>;
  const auto limit = static_cast<Real>(power_of_two(reach));
  const Word if_inverse = inverse ? ~Word{0} : 0;
  clear_tile(team);
  run_predictor(
      team, shape, taps,
      [=](int z, int y, int x) { return bit_cast<Real>(words[PlainLayout::at(z, y, x)]); },
      [=](Real& own, Real guess, bool missing) {
        const Word whole = nearest_word(guess, limit);
        const Word code = missing ? 0 : bit_cast<Word>(own) - (whole & ~if_inverse);
        own = bit_cast<Real>(code + (whole & if_inverse));
        return static_cast<Real>(static_cast<CodeFor<Real>>(code + whole));
      },
      [=](int z, int y, int x, Real own) { words[PlainLayout::at(z, y, x)] = as_code(own); });
}

}  // namespace cubelet
