// The geometry of a pyramid: its levels, their bands, and the neighbours that predict each band.
#pragma once

#include "codec/pyramid/sweep.hpp"

namespace cubelet::pyramid {

inline constexpr int kMostPyramidValues = 1 << 22;
inline constexpr int kMostLevels = 26;
inline constexpr int kMostBands = 64;
inline constexpr int kPairs = 20;
inline constexpr int kNearPairs = 6;
inline constexpr int kMostRings = 16;

// Every value of the brick at some spacing, with a margin of made-up values round it. If x is
// halved, a row has its even places first, so that the rows of each band are contiguous.
struct PyramidLevel {
  Shape shape;
  int halved = 0;  // a bit for each axis along which the next level has every other value
  int origin = 0;  // in the arrays that all levels share
  int half_row = 0;
  int row_pitch = 0;
  int plane_pitch = 0;

  [[nodiscard]] CUBELET_HOST_DEVICE int stride(int axis) const { return 1 + (halved >> axis & 1); }
  [[nodiscard]] CUBELET_HOST_DEVICE int margin(int axis) const {
    return shape[axis] >= 32 ? 5 : min(shape[axis] / 2, 3);
  }
  [[nodiscard]] CUBELET_HOST_DEVICE Shape coarser() const {
    return {divide_up(shape.z, stride(0)), divide_up(shape.y, stride(1)),
            divide_up(shape.x, stride(2))};
  }
  [[nodiscard]] CUBELET_HOST_DEVICE int at(int z, int y, int x) const {
    const int split = halved >> 2;
    return origin + z * plane_pitch + y * row_pitch + (x & split) * half_row + (x >> split);
  }
  [[nodiscard]] CUBELET_HOST_DEVICE int at(Spot spot) const { return at(spot.z, spot.y, spot.x); }

  // Takes the places from `first` on, and returns where they end.
  CUBELET_HOST_DEVICE int place(int first) {
    const int before = divide_up(margin(2), stride(2));
    half_row = before + divide_up(shape.x + margin(2), stride(2));
    row_pitch = half_row * stride(2);
    plane_pitch = row_pitch * (shape.y + 2 * margin(1));
    origin = first + margin(0) * plane_pitch + margin(1) * row_pitch + before;
    return first + plane_pitch * (shape.z + 2 * margin(0));
  }
};

// The places of a level that are odd along some axes, and even along the other halved ones.
struct BandBox {
  int parity = 0;  // a bit for each of those axes
  Shape shape;
  int origin = 0;
  int row_pitch = 0;
  int plane_pitch = 0;

  BandBox() = default;
  CUBELET_HOST_DEVICE BandBox(const PyramidLevel& level, int odd_axes)
      : parity(odd_axes),
        origin(level.at(odd(0), odd(1), odd(2))),
        row_pitch(level.row_pitch * level.stride(1)),
        plane_pitch(level.plane_pitch * level.stride(0)) {
    const auto length = [&](int a) { return divide_up(level.shape[a] - odd(a), level.stride(a)); };
    shape = {length(0), length(1), length(2)};
  }

  [[nodiscard]] CUBELET_HOST_DEVICE int odd(int axis) const { return parity >> axis & 1; }
  [[nodiscard]] CUBELET_HOST_DEVICE int count() const { return shape.z * shape.y * shape.x; }
  [[nodiscard]] CUBELET_HOST_DEVICE int at(int z, int y, int x) const {
    return origin + z * plane_pitch + y * row_pitch + x;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE int at(Spot spot) const { return at(spot.z, spot.y, spot.x); }
};

// Pairs of neighbours, on opposite sides of a value. The pairs that mirror each other are a ring,
// and share a weight. Unused pairs repeat the first, and weigh nothing.
struct Stencil {
  int ahead[kPairs];
  int behind[kPairs];
  float weights[kPairs];
  uint8_t rings[kPairs];
  uint8_t nearness[kPairs];
  int pair_count;
  int ring_count;

  [[nodiscard]] CUBELET_HOST_DEVICE float pair(const float* here, int k) const {
    return here[ahead[k]] + here[behind[k]];
  }
  [[nodiscard]] CUBELET_HOST_DEVICE float guess(const float* here) const {
    constexpr float kLimit = 0x1p18F;
    float sums[2] = {};
    CUBELET_UNROLL
    for (int k = 0; k < kPairs; ++k) sums[k % 2] = fma(weights[k], pair(here, k), sums[k % 2]);
    return clamp(sums[0] + sums[1], -kLimit, kLimit);
  }
  // How large the codes round a value were.
  [[nodiscard]] CUBELET_HOST_DEVICE int unrest(const uint16_t* here) const {
    int sum = 0;
    CUBELET_UNROLL
    for (int k = 0; k < kNearPairs; ++k) sum += nearness[k] * (here[ahead[k]] + here[behind[k]]);
    return sum >> 5;
  }
  // The first pair takes what the others leave of a half.
  CUBELET_HOST_DEVICE void add(const Taps& taps) {
    const auto unit = bit_cast<float>((127 - taps.precision) << 23);
    weights[0] = 0.5F;
    for (int k = 1; k < pair_count; ++k) {
      if (rings[k] <= taps.count)
        weights[k] += static_cast<float>(taps.weights[rings[k] - 1]) * unit;
      weights[0] -= weights[k];
    }
  }
};

// A level's bands come in this order, as far as it has them.
CUBELET_HOST_DEVICE int parity_in_turn(int turn) { return 07356124 >> 3 * turn & 7; }

// The bands before this one, as a bit for each parity. That of the next level is 0.
CUBELET_HOST_DEVICE int known_before(int parity) {
  int known = 1;
  for (int turn = 0; parity_in_turn(turn) != parity; ++turn) known |= 1 << parity_in_turn(turn);
  return known;
}

// With the weights of cubic interpolation.
CUBELET_HOST_DEVICE void make_stencil(const PyramidLevel& level, const BandBox& band,
                                      Stencil& stencil) {
  // The distances along z, y and x of each ring that a band may have, the most useful first.
  const char* rings =
      "001 010 100 002 020 200 011 101 110 003 030 300 111 012 021 102 120 201 210 004 040 400 "
      "022 202 220 112 121 211 005 013 031 050 103 130 301 310 500 023 032 203 230 302 320 "
      "014 041 104 140 401 410 033 303 330 034 043 304 340 403 430 ";
  const int known = known_before(band.parity);
  const auto axes = static_cast<float>(count_ones(band.parity));
  const auto offset = [&](int z, int y, int x) {
    return level.at(band.odd(0) + z, band.odd(1) + y, band.odd(2) + x) - band.origin;
  };
  int count = 0;
  stencil.ring_count = 0;
  for (; *rings != 0 && stencil.ring_count < kMostRings; rings += 4) {
    const Shape far{rings[0] - '0', rings[1] - '0', rings[2] - '0'};
    const int moved = (far.z > 0 ? 1 : 0) | (far.y > 0 ? 2 : 0) | (far.x > 0 ? 4 : 0);
    const int parity = (band.parity ^ (far.z % 2 + far.y % 2 * 2 + far.x % 2 * 4)) & level.halved;
    const int pairs = 1 << (count_ones(moved) - 1);
    if ((known >> parity & 1) == 0 || count + pairs > kPairs || far.z > level.margin(0) ||
        far.y > level.margin(1) || far.x > level.margin(2)) {
      continue;
    }
    const int first_axis = trailing_zeros(moved);
    const int square = far.z * far.z + far.y * far.y + far.x * far.x;
    const float nearest_weight = level.margin(first_axis) >= 3 ? 0.5625F : 0.5F;
    const float weight = square == 1 ? nearest_weight : (square == 9 && pairs == 1 ? -0.0625F : 0);
    for (int flips = 0; flips < 8; flips += 2) {
      if ((flips & ~(moved & (moved - 1))) != 0) continue;
      const int y = (flips & 2) != 0 ? -far.y : far.y;
      const int x = (flips & 4) != 0 ? -far.x : far.x;
      stencil.ahead[count] = offset(far.z, y, x);
      stencil.behind[count] = offset(-far.z, -y, -x);
      stencil.weights[count] = weight / axes;
      stencil.rings[count] = static_cast<uint8_t>(stencil.ring_count);
      stencil.nearness[count++] = square == 1 ? 4 : (square <= 3 ? 3 : 2);
    }
    ++stencil.ring_count;
  }
  stencil.pair_count = count;
  for (; count < kPairs; ++count) {
    stencil.ahead[count] = stencil.ahead[0];
    stencil.behind[count] = stencil.behind[0];
    stencil.weights[count] = 0;
    stencil.rings[count] = stencil.nearness[count] = 0;
  }
  stencil.add({});
}

}  // namespace cubelet::pyramid
