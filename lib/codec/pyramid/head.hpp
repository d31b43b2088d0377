// All that a pyramid says of itself before its lanes, and how that is stored.
#pragma once

#include "codec/blocks/body/directory.hpp"
#include "codec/blocks/body/taps.hpp"
#include "codec/pyramid/levels.hpp"
#include "codec/pyramid/rans.hpp"

namespace cubelet::pyramid {

// A smaller band has no taps, gain or shift of its own.
inline constexpr int kLeastFittedBand = 64;
inline constexpr int kGainCount = 48;
inline constexpr int kUsualGain = 28;
inline constexpr int kLargestShift = 32;
inline constexpr int kPlaceBytes = 3;  // of a value that is stored as it is

struct Band {
  BandBox box;
  int level = 0;
  int first = 0;  // of its codes, among those of all bands. It starts a run
  float step = 0;
  int gain = 0;
  int shift = 0;  // added to every guess, in 32nds of a unit
  Taps taps;
  Stencil stencil;

  [[nodiscard]] CUBELET_HOST_DEVICE bool is_fitted() const {
    return box.count() >= kLeastFittedBand;
  }
};

CUBELET_HOST_DEVICE int prior_of(int unrest, int gain) {
  return min((unrest * (4 + gain % 4) << gain / 4) >> 9, kGapBit - 1);
}

// Errors in a band spread to all that is predicted from it, so early bands have finer steps. These
// count 64ths of an octave down from a step of four units.
struct StepRule {
  int first = 0;
  int per_halving = 0;
  int per_axis = 0;  // that is halved in the band's level, and on which the band is even
  int most = 0;

  [[nodiscard]] CUBELET_HOST_DEVICE float step(int halvings, int even_axes) const {
    const int down = min(first + per_halving * halvings + per_axis * even_axes, most);
    return bit_cast<float>(bit_cast<int32_t>(4.0F) - (down << 17));
  }
};

struct Pyramid {
  bool of_counts = false;  // nothing is predicted, and no code is negative
  bool has_gaps = false;
  uint64_t patterns[2] = {};  // of gaps
  int root_gap = 0;           // 0, or 1 more than the number of its pattern
  int root_eighths = 0;
  StepRule steps;
  int level_count = 0;  // the last is the root: the first value alone
  PyramidLevel levels[kMostLevels];
  int band_count = 0;
  Band bands[kMostBands];  // coarse to fine
  int place_count = 0;     // of all levels, with their margins
  Rarities rarities;
  int lane_count = 0;
  uint32_t lane_words[kMostLanes];
  uint32_t exact_count = 0;

  [[nodiscard]] CUBELET_HOST_DEVICE Shape shape() const { return levels[0].shape; }
  [[nodiscard]] CUBELET_HOST_DEVICE int table_count() const {
    return has_gaps ? kOddsTables : kGapFlagTable;
  }

  // From the levels' shapes and halvings, and the steps.
  CUBELET_HOST_DEVICE void lay_out() {
    int halvings = 0;
    for (int i = 0; i < level_count; ++i) {
      place_count = levels[i].place(place_count);
      halvings += count_ones(levels[i].halved);
    }
    for (int i = level_count - 2, first = 0; i >= 0; --i) {
      const int halved = levels[i].halved;
      halvings -= count_ones(halved);
      for (int turn = 0; turn < 7; ++turn) {
        const int parity = parity_in_turn(turn);
        if ((parity & ~halved) != 0) continue;
        Band& band = bands[band_count++];
        band.box = BandBox(levels[i], parity);
        band.level = i;
        band.first = first;
        band.gain = kUsualGain;
        band.step = steps.step(halvings, count_ones(halved & ~parity));
        first += divide_up(band.box.count(), kRunLength) * kRunLength;
      }
    }
  }
};

// A thread would take long to write so large a record.
template <class Team>
CUBELET_HOST_DEVICE void clear_pyramid(Team& team, Pyramid& pyramid) {
  auto* bytes = reinterpret_cast<uint8_t*>(&pyramid);
  team.items(sizeof pyramid, [=](int i) { bytes[i] = 0; });
}

// Room for the codes of all bands.
CUBELET_HOST_DEVICE int code_room(int value_count) {
  return (divide_up(value_count, kRunLength) + kMostBands) * kRunLength;
}

CUBELET_HOST_DEVICE int long_axes(Shape shape) {
  return (shape.z > 1 ? 1 : 0) | (shape.y > 1 ? 2 : 0) | (shape.x > 1 ? 4 : 0);
}

// A reader's levels are not to be used if this returns false.
template <class Io>
CUBELET_HOST_DEVICE bool code_levels(Io& io, const BrickJob& job, Pyramid& pyramid) {
  const int64_t count = job.value_count();
  Shape shape = pyramid.shape();
  shape.z = code_length(io, shape.z);
  shape.y = code_length(io, shape.y);
  const int64_t rows = int64_t{shape.z} * shape.y;
  bool is_valid = count <= kMostPyramidValues && rows > 0 && rows <= count &&
                  count % (rows * job.values.shape.x) == 0;
  shape.x = is_valid ? static_cast<int>(count / rows) : 0;
  for (int i = 0; is_valid; ++i) {
    PyramidLevel& level = pyramid.levels[i];
    level.shape = shape;
    pyramid.level_count = i + 1;
    if (long_axes(shape) == 0) break;
    code_bits(io, level.halved, 3);
    is_valid = level.halved != 0 && (level.halved & ~long_axes(shape)) == 0;
    shape = level.coarser();
  }
  io.check(is_valid, "its levels are not valid");
  return is_valid;
}

template <class Io>
CUBELET_HOST_DEVICE void code_bands(Io& io, Pyramid& pyramid) {
  Rice gains(2), shifts;
  int64_t gain = kUsualGain;
  for (int i = 0; i < pyramid.band_count; ++i) {
    Band& band = pyramid.bands[i];
    if (!band.is_fitted()) continue;
    gain = gains.code_from(io, gain, band.gain);
    io.check(gain >= 0 && gain < kGainCount, "a band's gain is out of range");
    band.gain = static_cast<int>(gain);
    if (pyramid.of_counts) continue;
    const int64_t shift = shifts.code_from(io, 0, band.shift);
    io.check(shift >= -kLargestShift && shift <= kLargestShift, "a band's shift is out of range");
    band.shift = static_cast<int>(shift);
    code_place(io, band.taps);
  }
}

// A reader's map has its type and the brick's error mode.
template <class Io>
CUBELET_HOST_DEVICE void code_head(Io& io, const Pool& pool, const BrickJob& job, ValueMap& map,
                                   Pyramid& pyramid) {
  code_bits(io, pyramid.of_counts, 1);
  if (pyramid.of_counts) map.error_mode = ErrorMode::kAbsolute;
  code_map(io, pool, job, map);
  io.check(map.lossy && !map.wide && map.error_mode != ErrorMode::kPointwise,
           "its scale is not valid");
  if (!code_levels(io, job, pyramid)) return;
  code_bits(io, pyramid.has_gaps, 1);
  if (pyramid.has_gaps) {
    uint64_t* patterns = pyramid.patterns;
    const int width = 8 * size_of(map.type);
    code_bits(io, patterns[0], width);
    patterns[1] =
        code_flag(io, patterns[1] != patterns[0]) ? io.bits(patterns[1], width) : patterns[0];
    code_bits(io, pyramid.root_gap, 2);
    io.check(pyramid.root_gap < 3, "its root is not valid");
  }
  pyramid.root_eighths = unzigzag(static_cast<uint32_t>(io.bits(zigzag(pyramid.root_eighths), 21)));
  code_bits(io, pyramid.steps.first, 8);
  code_bits(io, pyramid.steps.per_halving, 5);
  code_bits(io, pyramid.steps.per_axis, 5);
  code_bits(io, pyramid.steps.most, 9);
  if constexpr (Io::kReads) pyramid.lay_out();
  code_bands(io, pyramid);
  pyramid.rarities.code(io, pyramid.table_count());
  pyramid.lane_count = static_cast<int>(io.bits(pyramid.lane_count - 1, 9)) + 1;
  Rice lengths(128);
  for (int lane = 0; lane < pyramid.lane_count; ++lane) {
    const uint64_t words = lengths.code(io, pyramid.lane_words[lane]);
    io.check(words >= 2 && words < 1 << 24, "a lane's length is out of range");
    pyramid.lane_words[lane] = static_cast<uint32_t>(words);
  }
  pyramid.exact_count = code_length(io, pyramid.exact_count);
}

}  // namespace cubelet::pyramid
