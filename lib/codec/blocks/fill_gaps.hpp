// Replaces missing values by a smooth continuation of their neighbours, which is cheap to code.
#pragma once

#include "codec/blocks/team.hpp"

namespace cubelet {

// Joins the known samples of a line by straight pieces, and holds the end ones level.
template <class Real>
CUBELET_HOST_DEVICE void bridge_line(Real* line, int pitch, int length, uint32_t known) {
  int previous = -1;
  for (int i = 0; i < length; ++i) {
    const uint32_t ahead = known >> i;
    if ((ahead & 1) != 0) {
      previous = i;
    } else if (ahead == 0) {
      line[i * pitch] = previous < 0 ? 0 : line[previous * pitch];
    } else {
      const int next = i + trailing_zeros(ahead);
      const Real to = line[next * pitch];
      const Real from = previous < 0 ? to : line[previous * pitch];
      const Real along = static_cast<Real>(i - previous) / static_cast<Real>(next - previous);
      line[i * pitch] = fma(to - from, along, from);
    }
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
  team.items(shape.z, [=](int z) {
    uint32_t known = 0;
    for (int y = 0; y < shape.y; ++y) known |= (mask[z * kEdge + y] != row_bits ? 1U : 0U) << y;
    known_rows[z] = known;
  });
  uint32_t known_planes = 0;
  for (int z = 0; z < shape.z; ++z) known_planes |= (known_rows[z] != 0 ? 1U : 0U) << z;
  for (int axis = 2; axis >= 0; --axis) {
    team.items(kBlockRows, [=](int line) {
      const int a = line >> 5;
      const int b = line & 31;
      if (a >= (axis == 0 ? shape.y : shape.z) || b >= (axis == 2 ? shape.y : shape.x)) return;
      const uint32_t known =
          axis == 2 ? ~mask[line] & row_bits : (axis == 1 ? known_rows[a] : known_planes);
      if (count_ones(known) == shape[axis]) return;
      const int first =
          axis == 2 ? Layout::at(a, b, 0) : (axis == 1 ? Layout::at(a, 0, b) : Layout::at(0, a, b));
      bridge_line(tile + first, Layout::pitch(axis), shape[axis], known);
    });
  }

  // Red and black points take turns to move past the mean of their neighbours.
  constexpr int kHalfSweeps = 6;  // 12 gain 0.1% on the size page's volumes
  for (int sweep = 0; sweep < kHalfSweeps; ++sweep) {
    team.rows(shape.z * kEdge, [&](int row) {
      const int z = row >> 5;
      const int y = row & 31;
      if (y >= shape.y || mask[row] == 0) return;
      const uint32_t turn = mask[row] & (0x55555555U << ((z + y + sweep) & 1));
      team.lanes(shape.x, [&](int x) {
        if ((turn >> x & 1) == 0) return;
        Real* here = tile + Layout::at(z, y, x);
        const auto pair = [=](int i, int length, int pitch) {
          return here[i > 0 ? -pitch : 0] + here[i + 1 < length ? pitch : 0];
        };
        const Real around = pair(z, shape.z, Layout::kPlanePitch) +
                            pair(y, shape.y, Layout::kRowPitch) + pair(x, shape.x, 1);
        *here = fma(around * (Real{1} / 6) - *here, static_cast<Real>(1.4), *here);
      });
    });
  }
}

}  // namespace cubelet
