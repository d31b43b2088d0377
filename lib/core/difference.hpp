// The difference mode: integers, less a prediction from the two before them, along each axis in
// turn. Sums wrap round.
#pragma once

#include "core/estimate.hpp"
#include "core/team.hpp"

namespace cubelet {

// The nearest integer to (last * a + second * b) / 16, without overflow on the way.
template <class Word>
CUBELET_HOST_DEVICE Word prediction(Taps taps, Word a, Word b) {
  using Signed = std::make_signed_t<Word>;
  const auto high = [](Word w) { return static_cast<Word>(static_cast<Signed>(w) >> 4); };
  const auto last = static_cast<Word>(taps.last);
  const auto second = static_cast<Word>(taps.second);
  return last * high(a) + second * high(b) + high(last * (a & 15) + second * (b & 15) + 8);
}

// Takes the prediction off the integers in tile() along one axis, or adds it back. Missing values
// are passed over, and hold 0. A line's first value stands for the one before it too.
template <bool kInverse, int kAxis, class Team>
CUBELET_HOST_DEVICE void difference_axis(Team& team, Shape shape, Taps taps) {
  using Real = typename Team::Real;
  using Word = WordFor<Real>;
  if (taps.is_none()) return;
  team.template along<kAxis, Word, 3>(shape, [=](Real& slot, Word missing, Word* state) {
    const Word last = state[0];
    const Word second = state[1];
    const Word started = state[2];
    const auto own = bit_cast<Word>(slot);
    const Word guess = prediction(taps, last, second);
    const Word whole = kInverse ? own + guess : own;
    const Word keep = missing - 1;  // selects by masks, which compilers vectorise
    slot = bit_cast<Real>((kInverse ? whole : own - guess) & keep);
    state[0] = last ^ ((last ^ whole) & keep);
    state[1] = second ^ ((second ^ whole ^ ((whole ^ last) & started)) & keep);
    state[2] = started | keep;
  });
}

template <class Team>
CUBELET_HOST_DEVICE void undo_differences(Team& team, Shape shape, const Taps* taps) {
  difference_axis<true, 2>(team, shape, taps[2]);
  difference_axis<true, 1>(team, shape, taps[1]);
  difference_axis<true, 0>(team, shape, taps[0]);
}

// The least-squares taps for the integers in tile(), from one line in four. Lines are scaled to
// about one size, since it is the logarithm of a difference that costs bits.
template <int kAxis, class Team>
CUBELET_HOST_DEVICE Taps fit_taps(Team& team, Shape shape) {
  using Word = WordFor<typename Team::Real>;
  using Layout = typename Team::Layout;
  constexpr int kLayers = kEdge / 4;
  constexpr int kLines = kLayers * kEdge;
  constexpr int kSums = 5;
  const auto* tile = team.tile();
  float* sums = team.notes().reals;
  const int last_layer = (kAxis == 0 ? shape.y : shape.z) - 1;
  const int length = shape[kAxis];
  // The change to the next value is fitted to the level and the slope.
  team.each(Shape{1, kLayers, kEdge}, [=](int, int a, int b) {
    const auto* line = tile + line_start<Layout>(kAxis, (a * 4 + 2) * last_layer / (kEdge - 1), b);
    const auto number = [=](int i) { return bit_cast<Word>(line[i * Layout::pitch(kAxis)]); };
    const auto size = [](Word w) {
      return static_cast<float>(static_cast<std::make_signed_t<Word>>(w)) * 0x1p-16F;
    };
    float own[kSums] = {};
    float energy =
        kEdge * 0x1p-32F;  // a change of 1 at each step, so that quiet lines count little
    CUBELET_UNROLL
    for (int i = 2; i < kEdge; ++i) {
      const Word inside = i < length ? ~Word{0} : 0;
      const float level = size(number(i - 1) & inside);
      const float slope = size((number(i - 1) - number(i - 2)) & inside);
      const float change = size((number(i) - number(i - 1)) & inside);
      own[0] = fma(level, level, own[0]);
      own[1] = fma(level, slope, own[1]);
      own[2] = fma(slope, slope, own[2]);
      own[3] = fma(level, change, own[3]);
      own[4] = fma(slope, change, own[4]);
      energy = fma(change, change, energy);
    }
    const float weight = 1 / energy;
    CUBELET_UNROLL
    for (int k = 0; k < kSums; ++k) sums[k * kLines + a * kEdge + b] = min(own[k] * weight, 1e30F);
  });
  team.each(Shape{1, kSums, kEdge}, [=](int, int k, int b) {
    CUBELET_UNROLL
    for (int a = 1; a < kLayers; ++a) sums[k * kLines + b] += sums[k * kLines + a * kEdge + b];
  });
  team.items(kSums, [=](int k) {
    for (int b = 1; b < kEdge; ++b) sums[k * kLines] += sums[k * kLines + b];
  });
  const auto total = [=](int k) -> double { return sums[k * kLines]; };
  const double levels = total(0) * 1.0001 + 1e-9;
  const double slopes = total(2) * 1.0001 + 1e-9;
  const double of_level =
      (total(3) * slopes - total(4) * total(1)) / (levels * slopes - total(1) * total(1));
  const double rounded = nearest(clamp(of_level, -2.0, 0.0) * Taps::kOne);
  const double of_slope = (total(4) - rounded / Taps::kOne * total(1)) / slopes;
  const int second = -static_cast<int>(nearest(clamp(of_slope, -1.0, 1.0) * Taps::kOne));
  team.wait();
  return {static_cast<int8_t>(Taps::kOne + static_cast<int>(rounded) - second),
          static_cast<int8_t>(second)};
}

// Along z, then y, then x. Each axis gets fitted taps, or else plain ones if its bit is in `axes`.
inline constexpr int kFitTaps = -1;

template <int kAxis = 0, class Team>
CUBELET_HOST_DEVICE void take_differences(Team& team, Shape shape, int axes, Taps* taps) {
  taps[kAxis] = axes == kFitTaps && shape[kAxis] > 2
                    ? fit_taps<kAxis>(team, shape)
                    : Taps{static_cast<int8_t>((axes >> kAxis & 1) * Taps::kOne), 0};
  difference_axis<false, kAxis>(team, shape, taps[kAxis]);
  if constexpr (kAxis < 2) take_differences<kAxis + 1>(team, shape, axes, taps);
}

struct AxesChoice {
  int axes;
  Cost cost;
};

// The set of axes for plain differences of tile() that looks best on one row in sixteen.
template <class Team>
CUBELET_HOST_DEVICE AxesChoice choose_axes(Team& team, Shape shape) {
  const auto* tile = team.tile();
  using Word = WordFor<typename Team::Real>;
  using Layout = typename Team::Layout;
  constexpr int kSets = 8;
  const uint32_t* mask = team.notes().mask;
  uint32_t* row_logs = team.notes().words;
  const int planes = divide_up(shape.z, kCellEdge);
  const int rows_a_plane = divide_up(shape.y, kCellEdge);
  const int rows = planes * rows_a_plane;
  team.rows(rows, [&](int row) {
    const int i = row / rows_a_plane;
    const int j = row - i * rows_a_plane;
    const int z = min(i * kCellEdge + (j & 3), shape.z - 1);
    const int y = min(j * kCellEdge + ((i + 1) & 3), shape.y - 1);
    const int up = y > 0 ? 1 : 0;
    const int back = z > 0 ? 1 : 0;
    const uint32_t near_gap = mask[z * kEdge + y] | mask[z * kEdge + y - up] |
                              mask[(z - back) * kEdge + y] | mask[(z - back) * kEdge + y - up];
    const uint32_t skip = near_gap | near_gap << 1 | ~(~0U >> (kEdge - shape.x));
    int logs[kSets] = {};
    const auto add_lane = [&](int x) {
      Word d[kSets];
      CUBELET_UNROLL
      for (int set = 0; set < kSets; ++set) {
        const int dz = set & 1;
        const int dy = set >> 1 & 1;
        const int dx = set >> 2;
        const Word row_inside = dz <= back && dy <= up ? ~Word{0} : 0;
        const Word inside = dx <= x ? row_inside : 0;
        d[set] = inside & bit_cast<Word>(tile[Layout::at(z - dz * back, y - dy * up, x - dx)]);
      }
      CUBELET_UNROLL
      for (int k = 0; k < 3 * kSets; ++k) {  // from the neighbours to each set's difference
        const int axis_bit = 1 << (k / kSets);
        const int set = k % kSets;
        if ((set & axis_bit) != 0) d[set] = d[set ^ axis_bit] - d[set];
      }
      const int keep = (skip >> x & 1) != 0 ? 0 : -1;
      CUBELET_UNROLL
      for (int set = 0; set < kSets; ++set) {
        logs[set] +=
            keep & log_size(static_cast<float>(static_cast<std::make_signed_t<Word>>(d[set])));
      }
    };
    team.lanes(kEdge, add_lane);
    CUBELET_UNROLL
    for (int set = 0; set < kSets; ++set) {
      const int total = team.row_sum(logs[set]);
      if (team.is_first_lane()) row_logs[set * kCellRows + row] = total;
    }
  });
  uint32_t* totals = row_logs + kSets * kCellRows;
  team.rows(kSets, [&](int set) {
    int total = 0;
    team.lanes(rows, [&](int row) {
      total += row_cost(static_cast<int>(row_logs[set * kCellRows + row]), shape.x);
    });
    total = team.row_sum(total);
    if (team.is_first_lane()) totals[set] = total;
  });
  int best = 0;
  for (int set = 1; set < kSets; ++set) best = totals[set] < totals[best] ? set : best;
  const Cost cost = Cost{totals[best]} * shape.z * shape.y / rows;
  team.wait();
  return {best, cost};
}

}  // namespace cubelet
