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

  using Place = Fetched<float, uint16_t, uint8_t>;

  [[nodiscard]] CUBELET_HOST_DEVICE Place get(int at) const {
    return {values[at], weights[at], gaps != nullptr ? gaps[at] : uint8_t{0}};
  }
  CUBELET_HOST_DEVICE void put(int at, Place place) const {
    values[at] = place.first;
    weights[at] = place.second;
    if (gaps != nullptr) gaps[at] = place.third;
  }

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
    const auto index = [=](int turn) { return turn < lead ? turn - lead : turn - lead + own; };
    // The spots count the lines along one axis, the places to fill, and the lines along the other.
    const Shape box{axis == 0 ? with_margins(1) : band.shape.z, with_margins(axis) - own,
                    axis == 2 ? band.shape.y : with_margins(2)};
    const int first = band.at(0, axis == 0 ? -before(1) : 0, axis == 2 ? 0 : -before(2));
    const int slow_pitch = axis == 0 ? band.row_pitch : band.plane_pitch;
    const int fast_pitch = axis == 2 ? band.row_pitch : 1;
    const auto line = [=](Spot spot) { return first + spot.z * slow_pitch + spot.x * fast_pitch; };
    sweep<4>(
        team, box,
        [=](Spot spot) {
          const int centre = spot.y < lead ? 0 : last_even;
          auto place =
              arrays.get(line(spot) + clamp(2 * centre - index(spot.y) - odd, 0, own - 1) * pitch);
          place.first = 2 * arrays.values[line(spot) + centre * pitch + to_even] - place.first;
          return place;
        },
        [=](Spot spot, LevelArrays::Place place) {
          arrays.put(line(spot) + index(spot.y) * pitch, place);
        });
  }
}

// Brings the next coarser level to the even places of this one.
template <class Team>
CUBELET_STAGE void descend(Team& team, const PyramidLevel coarse, const PyramidLevel level,
                           const LevelArrays arrays) {
  const BandBox band(level, 0);
  sweep(
      team, band.shape, [=](Spot spot) { return arrays.get(coarse.at(spot)); },
      [=](Spot spot, LevelArrays::Place place) {
        place.second = static_cast<uint16_t>(3 * place.second >> 3);
        arrays.put(band.at(spot), place);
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
  const auto prior = [=, box = band.box, stencil = band.stencil](Spot spot) {
    const uint8_t* here = gaps + box.at(spot);
    const auto pair = [&](int k) {
      return (here[stencil.ahead[k]] != 0 ? 1 : 0) + (here[stencil.behind[k]] != 0 ? 1 : 0);
    };
    const int near = pair(0) + pair(1) + pair(2);
    const int far = pair(3) + pair(4) + pair(5);
    const int digits = 27 * pair(0) + 9 * pair(1) + 3 * pair(2) + (far + 4) / 5;
    return static_cast<uint16_t>(2 * near + far > 9 ? kGapBit + 80 - digits : digits);
  };
  sweep<4>(team, band.box.shape, prior, [=](Spot spot, uint16_t own) { priors[spot.rank] = own; });
}

template <class Team>
CUBELET_STAGE void find_unrest(Team& team, const Band& band, const uint16_t* weights,
                               uint16_t* unrest) {
  sweep<4>(
      team, band.box.shape,
      [=, box = band.box, stencil = band.stencil](Spot spot) {
        return stencil.unrest(weights + box.at(spot));
      },
      [=](Spot spot, int own) { unrest[spot.rank] = static_cast<uint16_t>(own); });
}

// Turns the unrest of each value into its prior.
template <class Team>
CUBELET_STAGE void find_priors(Team& team, const Band& band, const uint8_t* gaps,
                               uint16_t* priors) {
  const BandBox box = band.box;
  sweep_line(
      team, box.count(), [=](int i) { return priors[i]; },
      [=, gain = band.gain](int i, int unrest) {
        priors[i] = static_cast<uint16_t>(prior_of(unrest, gain));
      });
  if (gaps == nullptr) return;
  sweep(
      team, box.shape,
      [=](Spot spot) {
        return Fetched<uint8_t, uint16_t>{gaps[box.at(spot)], priors[spot.rank]};
      },
      [=](Spot spot, auto own) { priors[spot.rank] = own.first != 0 ? kGapBit : own.second; });
}

template <class Team>
CUBELET_STAGE void find_guesses(Team& team, const Band& band, bool of_counts, const float* values,
                                float* guesses) {
  if (of_counts) return team.items(band.box.count(), [=](int i) { guesses[i] = 0; });
  sweep<2>(
      team, band.box.shape,
      [=, box = band.box, stencil = band.stencil](Spot spot) {
        return stencil.guess(values + box.at(spot));
      },
      [=](Spot spot, float guess) { guesses[spot.rank] = guess; });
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
  sweep(
      team, level.shape,
      [=](Spot spot) {
        return Fetched<float, int>{arrays.values[level.at(spot)],
                                   arrays.gaps != nullptr ? arrays.gaps[level.at(spot)] : 0};
      },
      [=](Spot spot, auto own) {
        work[spot.rank] = own.second == 0 ? own.first : (own.second == 1 ? kFirstGap : kSecondGap);
      });
}

}  // namespace cubelet::pyramid
