// The modes that guess each value from decoded ones before it in raster order. Rows with the same
// y + 2z do not depend on each other, and make a wavefront. What earlier rows add to a guess is
// summed for a whole wavefront at once, and then its rows are walked side by side.
//
//   predict(shape, taps, load, settle, store)    replaces tile() by decoded values.
//       settle(own, guess, is_missing) turns `own`, which came from load(z, y, x), into what goes
//       to store(z, y, x, own), and returns the decoded value.
//   guess_all(shape, taps, use)    where tile() has the decoded values already, calls
//       use(z, y, x, guess) for each, in any order.
#pragma once

#include "codec/blocks/logarithm.hpp"
#include "codec/blocks/team.hpp"

namespace cubelet {

// The neighbours, in the order in which a greedy search on the size page's volumes took them. 52
// would gain 0.014 bits a value.
CUBELET_HOST_DEVICE constexpr Shape neighbour(int k) {
  // An octal digit for each of -z, 2 + y and 2 + x. Unlike an array, a string is never copied.
  const char* table =
      "\021\012\122\111\020\011\112\121\010\002\132\222\013\003\221\212"
      "\231\000\001\014\131\113\120\100\123\233\102\133\101\220\213\130";
  const int digits = table[k] & 0377;
  return {-(digits >> 6), (digits >> 3 & 7) - 2, (digits & 7) - 2};
}
CUBELET_HOST_DEVICE constexpr int wavefronts_back(int k) {
  return -(neighbour(k).y + 2 * neighbour(k).z);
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

// Of the neighbours, those that an axis allows at the position `at` among its `count` places.
template <int kAxis, int kCount>
CUBELET_HOST_DEVICE uint32_t neighbours_along(int at) {
  constexpr auto kAllowed = [](int from) {
    uint32_t bits = 0;
    for (int k = 0; k < kMaxTaps; ++k) {
      const int to = from + neighbour(k)[kAxis];
      bits |= (to >= 0 && to < kCount ? 1U : 0U) << k;
    }
    return bits;
  };
  constexpr uint32_t kBits[] = {kAllowed(0), kAllowed(1), kAllowed(2), kAllowed(3), kAllowed(4)};
  return at < 2 ? (at == 0 ? kBits[0] : kBits[1])
                : (at == 2 ? kBits[2] : (at == 3 ? kBits[3] : kBits[4]));
}

// A bit for each neighbour that a place has in a whole block. In one that is under 4 long, some of
// them may lie past its end, and count as 0.
CUBELET_HOST_DEVICE uint32_t neighbours_at(int place) {
  return neighbours_along<0, 3>(place / kPlacesX / kPlacesY) &
         neighbours_along<1, kPlacesY>(place / kPlacesX % kPlacesY) &
         neighbours_along<2, kPlacesX>(place % kPlacesX);
}

// Lorenzo's weights: the other seven corners of a cube, or as many as there are.
CUBELET_HOST_DEVICE int lorenzo_weight(int k) { return k < 4 ? 1 : (k > 4 && k < 8 ? -1 : 0); }

// A place's Taps weigh its neighbours after the first, in order. The first makes their sum 1. A
// place with none, or with null, has Lorenzo's. Inside rows(), this fills a weight for each
// neighbour.
template <class Team>
CUBELET_HOST_DEVICE void spread_taps(Team& team, const Taps* taps, int place, float* weights) {
  const uint32_t present = neighbours_at(place);
  const uint32_t others = present & (present - 1);
  const int count = taps == nullptr ? 0 : taps->count;
  const int precision = count == 0 ? 0 : taps->precision;
  const auto step = static_cast<float>(power_of_two(-precision));
  int sum = 0;
  team.spread(kMaxTaps, [&](int k) {
    const int rank = count_ones(others & ((1U << k) - 1));
    int weight = 0;
    if ((others >> k & 1) != 0)
      weight = count == 0 ? lorenzo_weight(k) : (rank < count ? taps->weights[rank] : 0);
    sum += weight;
    if (1U << k != present - others) weights[k] = static_cast<float>(weight) * step;
  });
  const int rest = (1 << precision) - team.sum_of_lanes(sum);
  if (present != 0 && team.is_first_lane())
    weights[trailing_zeros(present)] = static_cast<float>(rest) * step;
}

inline constexpr int kWavefrontRows = kEdge / 2;

CUBELET_HOST_DEVICE int wavefront_count(Shape shape) { return shape.y + 2 * (shape.z - 1); }

struct WavefrontRows {
  int wavefront, first, count;

  CUBELET_HOST_DEVICE WavefrontRows(Shape shape, int index)
      : wavefront(index),
        first(max(wavefront - shape.y + 2, 0) / 2),
        count(min(shape.z - 1, wavefront / 2) - first + 1) {}
  [[nodiscard]] CUBELET_HOST_DEVICE int z(int row) const { return first + row; }
  [[nodiscard]] CUBELET_HOST_DEVICE int y(int row) const { return wavefront - 2 * z(row); }
};

// The rows of a wavefront, with x first. A pitch of 17 keeps a GPU's warps off each other's banks.
template <class Real, int kPitch>
struct Wavefront {
  alignas(64) Real far[kEdge][kPitch];  // the guess from other rows, and then the decoded value
  alignas(64) Real own[kEdge][kPitch];  // the value or its code, and then the other
  alignas(64) uint32_t missing[kWavefrontRows];
};

// Calls start(row, z, y), then the chain's step(row, x, state), then finish(row, z, y).
template <class State, class Team, class Start, class Step, class Finish>
CUBELET_HOST_DEVICE void walk_wavefronts(Team& team, Shape shape, Start start, Step step,
                                         Finish finish) {
  CUBELET_NO_UNROLL
  for (int wavefront = 0; wavefront < wavefront_count(shape); ++wavefront) {
    const WavefrontRows rows(shape, wavefront);
    team.rows(rows.count, [&](int row) { start(row, rows.z(row), rows.y(row)); });
    team.template chains<State>(rows.count, shape.x, step);
    team.rows(rows.count, [&](int row) { finish(row, rows.z(row), rows.y(row)); });
  }
}

// What earlier rows add to a guess, in two sums that take the neighbours in turn. Those of the last
// wavefront come last, so that a GPU can add the others while that wavefront is still being walked.
template <class Layout, class Real>
class FarGuess {
 public:
  // The neighbours that are in the last wavefront, or else those before it.
  template <bool kLastWavefront, class Weight>
  CUBELET_HOST_DEVICE void add(const Real* here, int z, Weight weight) {
    // A plane that is absent weighs 0. One that nothing is writing stands in for it.
    constexpr int kFarAhead = 8;
    const Real* planes[3] = {here, here + (z > 0 ? -1 : kFarAhead) * Layout::kPlanePitch,
                             here + (z > 1 ? -2 : kFarAhead) * Layout::kPlanePitch};
    add<kLastWavefront>([&](Shape step) { return planes[-step.z][Layout::at(0, step.y, step.x)]; },
                        weight);
  }
  // Likewise, where value(step) gives the neighbour that lies a step away.
  template <bool kLastWavefront, class Value, class Weight>
  CUBELET_HOST_DEVICE void add(Value value, Weight weight) {
    CUBELET_UNROLL
    for (int k = 0; k < kMaxTaps; ++k) {
      if (wavefronts_back(k) == 0 || (wavefronts_back(k) == 1) != kLastWavefront) continue;
      sums_[k & 1] = fma(static_cast<Real>(weight(k)), value(neighbour(k)), sums_[k & 1]);
    }
  }
  [[nodiscard]] CUBELET_HOST_DEVICE Real total() const { return sums_[0] + sums_[1]; }

 private:
  Real sums_[2] = {};
};

// Its last place is 2.
template <class Real>
inline constexpr Real kRoundsToEven = 6 * kLargestCode<Real>;

// A guess, with the term that arrives last kept apart.
template <class Real>
struct Guess {
  Real rest, weight, left;

  [[nodiscard]] CUBELET_HOST_DEVICE Real value() const { return fma(weight, left, rest); }
  // What it misses by, to the nearest even number.
  [[nodiscard]] CUBELET_HOST_DEVICE Real twice_code(Real own) const {
    return (fma(-weight, left, own - rest) + kRoundsToEven<Real>)-kRoundsToEven<Real>;
  }
};

// The last two decoded values of a row.
template <class Real>
struct RowEnd {
  Real left, second_left;

  [[nodiscard]] CUBELET_HOST_DEVICE Guess<Real> guess(Real far, Real left_weight,
                                                      Real second_weight) const {
    return {fma(second_weight, second_left, far), left_weight, left};
  }
};

// The work values in tile() become decoded ones. A missing value gets code 0, and becomes its
// guess.
template <class Team>
CUBELET_STAGE void predict_forward(Team& team, Shape shape, const Taps* taps, int reach,
                                   CodeFor<typename Team::Real>* codes) {
  using Real = typename Team::Real;
  const auto limit = static_cast<Real>(power_of_two(reach));
  team.predict(
      shape, taps,
      [tile = team.tile()](int z, int y, int x) { return tile[Team::Layout::at(z, y, x)]; },
      [=](Real& own, Guess<Real> guess, bool missing) {
        const Real twice = guess.twice_code(own);
        own = missing ? 0 : twice;
        return missing ? clamp(guess.value(), -limit, limit) : guess.value() + twice;
      },
      [=](int z, int y, int x, Real twice) {
        codes[PlainLayout::at(z, y, x)] = to_code(twice * Real{0.5});
      });
}

// tile() holds twice each code. False if a value is not finite.
template <class Team>
CUBELET_STAGE bool predict_inverse(Team& team, Shape shape, const Taps* taps, int reach) {
  using Real = typename Team::Real;
  const auto limit = static_cast<Real>(power_of_two(reach));
  Real* tile = team.tile();
  team.predict(
      shape, taps, [=](int z, int y, int x) { return tile[Team::Layout::at(z, y, x)]; },
      [=](Real& own, Guess<Real> guess, bool missing) {
        return missing ? clamp(guess.value(), -limit, limit) : guess.value() + own;
      },
      nullptr);
  uint32_t infinite = 0;
  team.each(shape, [&](int z, int y, int x) {
    infinite |= absolute(tile[Team::Layout::at(z, y, x)]) < Real{INFINITY} ? 0 : 1;
  });
  return team.any_bits(infinite) == 0;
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
  team.predict(
      shape, taps,
      [=](int z, int y, int x) { return bit_cast<Real>(words[PlainLayout::at(z, y, x)]); },
      [=](Real& own, Guess<Real> guess, bool missing) {
        const Word whole = nearest_word(guess.value(), limit);
        const Word code = missing ? 0 : bit_cast<Word>(own) - (whole & ~if_inverse);
        own = bit_cast<Real>(code + (whole & if_inverse));
        return static_cast<Real>(static_cast<CodeFor<Real>>(code + whole));
      },
      [=](int z, int y, int x, Real own) { words[PlainLayout::at(z, y, x)] = as_code(own); });
}

template <class Real>
inline constexpr Real kRoundsToWhole = kRoundsToEven<Real> / 2;
// A guess is the sum of two numbers below this, or near it.
template <class Real>
inline constexpr Real kSmallInteger = kRoundsToWhole<Real> / 8;

// With a `rounder` of kRoundsToWhole, the guess is rounded first. With 0, it is not.
template <class Real>
CUBELET_HOST_DEVICE Real add_rounded(Real guess, Real miss, Real rounder) {
  return (guess + rounder) + (miss - rounder);
}

// As predict_exactly does in reverse, where no value is missing, for codes that are in tile() too.
// A GPU's chains take half as long without conversions. False if a number is too large for that.
template <class Team>
CUBELET_STAGE bool restore_small_integers(Team& team, Shape shape, const Taps* taps,
                                          CodeFor<typename Team::Real>* words) {
  using Real = typename Team::Real;
  constexpr Real kLimit = kSmallInteger<Real>;
  const auto slot = [tile = team.tile()](int z, int y, int x) -> Real& {
    return tile[Team::Layout::at(z, y, x)];
  };
  uint32_t large = 0;
  team.each(shape, [&](int z, int y, int x) {
    slot(z, y, x) = static_cast<Real>(as_code(slot(z, y, x)));
    large |= absolute(slot(z, y, x)) < kLimit ? 0 : 1;
  });
  team.predict(
      shape, taps, [=](int z, int y, int x) { return slot(z, y, x); },
      [=](Real& own, Guess<Real> guess, bool) {
        return add_rounded(guess.value(), own, kRoundsToWhole<Real>);
      },
      nullptr);
  team.each(shape, [&](int z, int y, int x) { large |= absolute(slot(z, y, x)) < kLimit ? 0 : 1; });
  if (team.any_bits(large) != 0) return false;
  team.each(shape, [=](int z, int y, int x) {
    words[PlainLayout::at(z, y, x)] = static_cast<CodeFor<Real>>(slot(z, y, x));
  });
  return true;
}

// As predict_exactly does forward, where no value is missing. Then no guess waits for another.
template <class Team>
CUBELET_STAGE void predict_at_once(Team& team, Shape shape, const Taps* taps,
                                   CodeFor<typename Team::Real>* words) {
  using Real = typename Team::Real;
  using Code = CodeFor<Real>;
  const auto limit = static_cast<Real>(power_of_two(kMaxReach<Real>));
  beside_spare(team, {shape.z, kEdge, kEdge}, words,
               [](Real& slot, Code word) { slot = static_cast<Real>(word); });
  team.guess_all(shape, taps, [=](int z, int y, int x, Guess<Real> guess) {
    Code& word = words[PlainLayout::at(z, y, x)];
    word = static_cast<Code>(word - nearest_word(guess.value(), limit));
  });
}

}  // namespace cubelet
