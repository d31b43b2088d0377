// Replaces missing values by a smooth continuation of their neighbours, which is cheap to code.
#pragma once

#include "codec/blocks/team.hpp"

namespace cubelet {

// Joins the known samples of a line by straight pieces, and holds the end ones level.
template <class Real>
CUBELET_HOST_DEVICE void bridge_line(Real* line, int pitch, int length, uint32_t known) {
  for (uint32_t left = ~known & ~0U >> (kEdge - length); left != 0;) {
    const int first = trailing_zeros(left);
    const bool has_next = known >> first != 0;
    const int end = has_next ? first + trailing_zeros(known >> first) : length;
    const Real to = has_next ? line[end * pitch] : (first > 0 ? line[(first - 1) * pitch] : 0);
    const Real from = first > 0 ? line[(first - 1) * pitch] : to;
    const Real slope = (to - from) / static_cast<Real>(end - first + 1);
    for (int i = first; i < end; ++i)
      line[i * pitch] = fma(slope, static_cast<Real>(i - first + 1), from);
    left = has_next ? left >> end << end : 0;
  }
}

// In tile(), where notes().mask is set.
template <class Team>
CUBELET_STAGE void fill_gaps(Team& team, Shape shape) {
  using Real = typename Team::Real;
  using Layout = typename Team::Layout;
  Real* tile = team.tile();
  const uint32_t* mask = team.notes().mask;
  const uint32_t row_bits = ~0U >> (kEdge - shape.x);

  // Along x where a row has any value, then along y where a plane has, then along z.
  uint32_t* known_rows = team.notes().words;
  uint32_t known_planes = 0;
  team.rows(shape.z, [&](int z) {
    uint32_t known = 0;
    team.spread(shape.y, [&](int y) { known += (mask[z * kEdge + y] != row_bits ? 1U : 0U) << y; });
    known = team.sum_of_lanes(known);
    if (team.is_first_lane()) known_rows[z] = known;
    known_planes |= (known != 0 ? 1U : 0U) << z;
  });
  known_planes = team.any_bits(known_planes);
  for (int axis = 2; axis >= 0; --axis) {
    team.items(kBlockRows, [=](int line) {
      const int a = line >> 5;
      const int b = line & 31;
      if (a >= (axis == 0 ? shape.y : shape.z) || b >= (axis == 2 ? shape.y : shape.x)) return;
      const uint32_t known =
          axis == 2 ? ~mask[line] & row_bits : (axis == 1 ? known_rows[a] : known_planes);
      const int first =
          axis == 2 ? Layout::at(a, b, 0) : (axis == 1 ? Layout::at(a, 0, b) : Layout::at(0, a, b));
      bridge_line(tile + first, Layout::pitch(axis), shape[axis], known);
    });
  }

  // Red and black points take turns to move past the mean of their neighbours.
  constexpr int kHalfSweeps = 6;  // 12 gain 0.1% on the size page's volumes
  for (int sweep = 0; sweep < kHalfSweeps; ++sweep) {
    team.tasks(kBlockRows, [=](int task) {
      // Most masks change little along z, so a warp's lanes have as much to do if they lie along
      // it.
      const int z = Team::kSolo ? task >> 5 : task & 31;
      const int y = Team::kSolo ? task & 31 : task >> 5;
      if (z >= shape.z || y >= shape.y) return;
      Real* const line = tile + Layout::at(z, y, 0);
      const Real* const back = line - (z > 0 ? Layout::kPlanePitch : 0);
      const Real* const front = line + (z + 1 < shape.z ? Layout::kPlanePitch : 0);
      const Real* const up = line - (y > 0 ? Layout::kRowPitch : 0);
      const Real* const down = line + (y + 1 < shape.y ? Layout::kRowPitch : 0);
      for (uint32_t left = mask[z * kEdge + y] & 0x55555555U << ((z + y + sweep) & 1); left != 0;
           left &= left - 1) {
        const int x = trailing_zeros(left);
        const Real around = (back[x] + front[x]) + (up[x] + down[x]) +
                            (line[max(x - 1, 0)] + line[min(x + 1, shape.x - 1)]);
        line[x] = fma(around * (Real{1} / 6) - line[x], static_cast<Real>(1.4), line[x]);
      }
    });
  }
}

}  // namespace cubelet
