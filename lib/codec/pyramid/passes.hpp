// The passes over a pyramid's levels that its encoder and its decoder share.
#pragma once

#include "codec/pyramid/head.hpp"

namespace cubelet::pyramid {

// Work values that stand for a gap of either pattern.
inline constexpr float kFirstGap = 0x1p100F;
inline constexpr float kSecondGap = 0x1p101F;

// 0, or 1 more than the number of the pattern.
CUBELET_HOST_DEVICE int gap_of(float work) {
  return (work >= kFirstGap ? 1 : 0) + (work >= kSecondGap ? 1 : 0);
}

// What is known of each place of each level.
struct LevelArrays {
  float* values;
  uint16_t* weights;  // of its code's magnitude
  uint8_t* gaps;      // as gap_of gives them; null if the pyramid has none

  // False if the pool is spent.
  template <class Team>
  CUBELET_HOST_DEVICE bool take(Team& team, const Pool& pool, const Pyramid& pyramid) {
    values = pool.take_for<float>(team, pyramid.place_count);
    weights = pool.take_for<uint16_t>(team, pyramid.place_count);
    gaps = pyramid.has_gaps ? pool.take_for<uint8_t>(team, pyramid.place_count) : nullptr;
    return values != nullptr && weights != nullptr && (gaps != nullptr) == pyramid.has_gaps;
  }
};

// Gives each band its stencil, and the root its value.
template <class Team>
CUBELET_STAGE void begin_passes(Team& team, Pyramid& pyramid, LevelArrays arrays) {
  team.tasks(pyramid.band_count, [&](int i) {
    Band& band = pyramid.bands[i];
    make_stencil(pyramid.levels[band.level], band.box, band.stencil);
    band.stencil.add(band.taps);
  });
  team.once([&] {
    const int root = pyramid.levels[pyramid.level_count - 1].origin;
    arrays.values[root] = static_cast<float>(pyramid.root_eighths) / 8;
    arrays.weights[root] = 0;
    if (pyramid.has_gaps) arrays.gaps[root] = static_cast<uint8_t>(pyramid.root_gap);
  });
}

// Continues a band past the ends of its level, along x, then y, then z. Values are reflected
// through the last even place, so that a slope goes on; all else is mirrored.
template <class Team>
CUBELET_STAGE void fill_margins(Team& team, const PyramidLevel level, const BandBox band,
                                const LevelArrays arrays) {
  const auto before = [&](int a) { return (level.margin(a) + band.odd(a)) / level.stride(a); };
  const auto with_margins = [&](int a) {
    return before(a) + divide_up(level.shape[a] + level.margin(a) - band.odd(a), level.stride(a));
  };
  CUBELET_NO_UNROLL
  for (int axis = 2; axis >= 0; --axis) {
    const int length = level.shape[axis];
    const int stride = level.stride(axis);
    const int own = band.shape[axis];
    const int pitch = axis == 0 ? band.plane_pitch : (axis == 1 ? band.row_pitch : 1);
    const int odd = band.odd(axis);
    const int last_even = (length - 1) / stride;
    // From a place of the band to the even one at the same index.
    const int to_even = BandBox(level, band.parity & ~(1 << axis)).origin - band.origin;
    const int lead = before(axis);
    const auto fill = [=](int line, int turn) {
      const int i = turn < lead ? turn - lead : turn - lead + own;
      const int centre = i < 0 ? 0 : last_even;
      const int to = line + i * pitch;
      const int from = line + clamp(2 * centre - i - odd, 0, own - 1) * pitch;
      arrays.values[to] = 2 * arrays.values[line + centre * pitch + to_even] - arrays.values[from];
      arrays.weights[to] = arrays.weights[from];
      if (arrays.gaps != nullptr) arrays.gaps[to] = arrays.gaps[from];
    };
    const int turns = with_margins(axis) - own;
    if (axis == 2) {
      team.tasks(turns > 0 ? band.shape.z * band.shape.y : 0, [=](int row) {
        const int line = band.at(row / band.shape.y, row % band.shape.y, 0);
        for (int turn = 0; turn < turns; ++turn) fill(line, turn);
      });
      continue;
    }
    const int first = band.at(0, axis == 0 ? -before(1) : 0, -before(2));
    const int across = axis == 0 ? band.row_pitch : band.plane_pitch;
    sweep(team, {axis == 0 ? with_margins(1) : band.shape.z, turns, with_margins(2)},
          [=](int other, int turn, int x) { fill(first + other * across + x, turn); });
  }
}

// Brings the next coarser level to the even places of this one.
template <class Team>
CUBELET_STAGE void descend(Team& team, const PyramidLevel coarse, const PyramidLevel level,
                           const LevelArrays arrays) {
  const BandBox band(level, 0);
  sweep(team, band.shape, [=](int z, int y, int x) {
    const int from = coarse.at(z, y, x);
    const int to = band.at(z, y, x);
    arrays.values[to] = arrays.values[from];
    arrays.weights[to] = static_cast<uint16_t>(3 * arrays.weights[from] >> 3);
    if (arrays.gaps != nullptr) arrays.gaps[to] = arrays.gaps[from];
  });
}

// Makes all that band i is predicted from ready.
template <class Team>
CUBELET_HOST_DEVICE void come_to_band(Team& team, const Pyramid& pyramid, int i,
                                      LevelArrays arrays) {
  const PyramidLevel* level = pyramid.levels + pyramid.bands[i].level;
  const bool is_first = i == 0 || pyramid.bands[i - 1].level != pyramid.bands[i].level;
  if (is_first) apart<descend<Team>>(team, level[1], level[0], arrays);
  apart<fill_margins<Team>>(team, *level, is_first ? BandBox(*level, 0) : pyramid.bands[i - 1].box,
                            arrays);
}

// Of whether each value is a gap: which neighbours differ from most of them.
template <class Team>
CUBELET_STAGE void find_gap_priors(Team& team, const Band& band, const uint8_t* gaps,
                                   uint16_t* priors) {
  sweep(team, band.box.shape, [=, box = band.box, stencil = band.stencil](int z, int y, int x) {
    const uint8_t* here = gaps + box.at(z, y, x);
    const auto pair = [&](int k) {
      return (here[stencil.ahead[k]] != 0 ? 1 : 0) + (here[stencil.behind[k]] != 0 ? 1 : 0);
    };
    const int near = pair(0) + pair(1) + pair(2);
    const int far = pair(3) + pair(4) + pair(5);
    const int digits = 27 * pair(0) + 9 * pair(1) + 3 * pair(2) + (far + 4) / 5;
    priors[box.rank(z, y, x)] =
        static_cast<uint16_t>(2 * near + far > 9 ? kGapBit + 80 - digits : digits);
  });
}

template <class Team>
CUBELET_STAGE void find_unrest(Team& team, const Band& band, const uint16_t* weights,
                               uint16_t* unrest) {
  sweep(team, band.box.shape, [=, box = band.box, stencil = band.stencil](int z, int y, int x) {
    unrest[box.rank(z, y, x)] = static_cast<uint16_t>(stencil.unrest(weights + box.at(z, y, x)));
  });
}

// Turns the unrest of each value into its prior.
template <class Team>
CUBELET_STAGE void find_priors(Team& team, const Band& band, const uint8_t* gaps,
                               uint16_t* priors) {
  const BandBox box = band.box;
  team.items(box.count(), [=, gain = band.gain](int i) {
    priors[i] = static_cast<uint16_t>(prior_of(priors[i], gain));
  });
  if (gaps == nullptr) return;
  sweep(team, box.shape, [=](int z, int y, int x) {
    uint16_t& prior = priors[box.rank(z, y, x)];
    prior = gaps[box.at(z, y, x)] != 0 ? kGapBit : prior;
  });
}

template <class Team>
CUBELET_STAGE void find_guesses(Team& team, const Band& band, bool of_counts, const float* values,
                                float* guesses) {
  if (of_counts) return team.items(band.box.count(), [=](int i) { guesses[i] = 0; });
  sweep(team, band.box.shape, [=, box = band.box, stencil = band.stencil](int z, int y, int x) {
    guesses[box.rank(z, y, x)] = stencil.guess(values + box.at(z, y, x));
  });
}

CUBELET_HOST_DEVICE float shifted(float guess, int shift) {
  return guess + static_cast<float>(shift) / 32;
}

CUBELET_HOST_DEVICE void settle(LevelArrays arrays, int at, float guess, float code, float step) {
  arrays.values[at] = fma(code, step, guess);
  arrays.weights[at] = static_cast<uint16_t>(weight_of_magnitude(static_cast<int>(absolute(code))));
}

// Puts the finest level in raster order, with its gaps marked.
template <class Team>
CUBELET_STAGE void gather_work(Team& team, const PyramidLevel level, const LevelArrays arrays,
                               float* work) {
  sweep(team, level.shape, [=](int z, int y, int x) {
    const int at = level.at(z, y, x);
    const int gap = arrays.gaps != nullptr ? arrays.gaps[at] : 0;
    work[(z * level.shape.y + y) * level.shape.x + x] =
        gap == 0 ? arrays.values[at] : (gap == 1 ? kFirstGap : kSecondGap);
  });
}

}  // namespace cubelet::pyramid
