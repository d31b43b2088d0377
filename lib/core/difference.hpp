// The difference mode: integers, differenced along a set of axes. Sums wrap round.
#pragma once

#include "core/estimate.hpp"
#include "core/team.hpp"

namespace cubelet {

// Differences the codes in tile() along one axis, or sums them again. Missing values are passed
// over, and hold 0.
template <bool kInverse, int kAxis, class Team>
CUBELET_SHARED void difference_axis(Team& team, Shape shape) {
  using Real = typename Team::Real;
  using Word = WordFor<Real>;
  using Layout = typename Team::Layout;
  Real* tile = team.tile();
  const uint32_t* mask = team.notes().mask;
  team.template along<kAxis>(shape, Word{0}, [=](int z, int y, int x, Word previous) {
    Real& slot = tile[Layout::at(z, y, x)];
    const auto own = same_bits<Word>(slot);
    const Word whole = kInverse ? previous + own : own;
    const bool missing = is_set(mask, z, y, x);
    slot = same_bits<Real>(missing ? 0 : (kInverse ? whole : own - previous));
    return missing ? previous : whole;
  });
}

template <bool kInverse, class Team>
CUBELET_SHARED void difference(Team& team, Shape shape, int axes) {
  if (!kInverse && (axes & 1) != 0) difference_axis<kInverse, 0>(team, shape);
  if (kInverse && (axes & 4) != 0) difference_axis<kInverse, 2>(team, shape);
  if ((axes & 2) != 0) difference_axis<kInverse, 1>(team, shape);
  if (!kInverse && (axes & 4) != 0) difference_axis<kInverse, 2>(team, shape);
  if (kInverse && (axes & 1) != 0) difference_axis<kInverse, 0>(team, shape);
}

struct AxesChoice {
  int axes;
  Cost cost;
};

// The set of axes that looks best on one row in sixteen. `number_at(place)` gives a value's
// integer.
template <class Team, class NumberAt>
CUBELET_SHARED AxesChoice choose_axes(Team& team, Shape shape, NumberAt number_at) {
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
    const int z = lesser(i * kCellEdge + (j & 3), shape.z - 1);
    const int y = lesser(j * kCellEdge + ((i + 1) & 3), shape.y - 1);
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
        const Word inside = (dz <= back) & (dy <= up) & (dx <= x) ? ~Word{0} : 0;
        d[set] = inside & number_at(Layout::at(z - dz * back, y - dy * up, x - dx));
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
