// The interpolate mode: each value is predicted from coarser ones that are already decoded.
#pragma once

#include "codec/blocks/lifting.hpp"
#include "codec/blocks/team.hpp"

namespace cubelet {

// An odd sample of a line from the even ones around it: as many of the nearest four as exist.
template <bool kFarLeft, int kRight, class Real>
CUBELET_HOST_DEVICE Real predict(const Real* here, int pitch) {
  const Real left = here[-pitch];
  if constexpr (kRight == 0) return left;
  const Real right = here[pitch];
  if constexpr (kFarLeft && kRight == 2) {
    return fma(Real{9}, left + right, -(here[-3 * pitch] + here[3 * pitch])) * Real{0.0625};
  } else if constexpr (kRight == 2) {
    return fma(Real{3}, fma(Real{2}, right, left), -here[3 * pitch]) * Real{0.125};
  } else if constexpr (kFarLeft) {
    return fma(Real{3}, fma(Real{2}, left, right), -here[-3 * pitch]) * Real{0.125};
  }
  return (left + right) * Real{0.5};
}

// Sample i of `length`.
template <class Real>
CUBELET_HOST_DEVICE Real predict_anywhere(const Real* here, int pitch, int i, int length) {
  if (i + 1 >= length) return predict<false, 0>(here, pitch);
  if (i + 3 < length) return i > 1 ? predict<true, 2>(here, pitch) : predict<false, 2>(here, pitch);
  return i > 1 ? predict<true, 1>(here, pitch) : predict<false, 1>(here, pitch);
}

// The samples of one level that are odd on this axis and even on later ones. Of those along the
// axis it takes `count`, and the i-th is number which(i).
template <bool kInterior, class Team, class Which, class Visit>
CUBELET_HOST_DEVICE void interpolate_pass(Team& team, Shape grid, int level, int axis, int count,
                                          Which which, Visit visit) {
  using Layout = typename Team::Layout;
  auto* tile = team.tile();
  const auto extent = [=](int a) {
    return a == axis ? count : (a < axis ? grid[a] : (grid[a] + 1) / 2);
  };
  const auto place = [=](int a, int i) {
    return a == axis ? 2 * which(i) + 1 : (a < axis ? i : 2 * i);
  };
  const auto code_place = [=](int a, int i) {
    return a == axis ? (grid[a] + 1) / 2 + which(i) : (a < axis ? split_index(i, grid[a]) : i);
  };
  const int spacing = 1 << level;
  const int pitch = Layout::pitch(axis) * spacing;
  team.each_packed(Shape{extent(0), extent(1), extent(2)}, [=](int i, int j, int k) {
    const Shape p{place(0, i), place(1, j), place(2, k)};
    auto* here = tile + Layout::at(p.z, p.y, p.x) * spacing;
    const auto guess = kInterior ? predict<true, 2>(here, pitch)
                                 : predict_anywhere(here, pitch, p[axis], grid[axis]);
    *here = visit(p.z * spacing, p.y * spacing, p.x * spacing, guess,
                  PlainLayout::at(code_place(0, i), code_place(1, j), code_place(2, k)));
  });
}

// Visits every value, coarse to fine, and puts visit(z, y, x, guess, code's place) in tile().
// Codes lie as a wavelet's coefficients would.
template <class Team, class Visit>
CUBELET_HOST_DEVICE void interpolate_pyramid(Team& team, Shape block, Visit visit) {
  team.once([=, tile = team.tile()] { tile[0] = visit(0, 0, 0, typename Team::Real{0}, 0); });
  for (int level = 4; level > 0; --level) {
    const Shape grid = level_shape(block, level);
    CUBELET_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      interpolate_pass<false>(
          team, grid, level, axis, grid[axis] / 2, [](int i) { return i; }, visit);
    }
  }
  // Seven values in eight are on the last level, whose interior gets loops without a branch.
  CUBELET_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    const int interior = max((block[axis] - 5) / 2, 0);
    interpolate_pass<true>(
        team, block, 0, axis, interior, [](int i) { return i + 1; }, visit);
    interpolate_pass<false>(
        team, block, 0, axis, block[axis] / 2 - interior,
        [=](int i) { return i == 0 ? 0 : i + interior; }, visit);
  }
}

// The work values in tile() become decoded ones. Missing values get code 0.
template <class Team>
CUBELET_STAGE void interpolate_forward(Team& team, Shape block,
                                       CodeFor<typename Team::Real>* codes) {
  using Real = typename Team::Real;
  const Real* tile = team.tile();
  const uint32_t* mask = team.notes().mask;
  interpolate_pyramid(team, block, [=](int z, int y, int x, Real guess, int place) {
    const Real miss = tile[Team::Layout::at(z, y, x)] - guess;
    const Real code = is_set(mask, z, y, x) ? 0 : nearest(miss * Real{0.5});
    codes[place] = to_code(code);
    return fma(Real{2}, code, guess);
  });
}

// tile() holds twice each code.
template <class Team>
CUBELET_STAGE void interpolate_inverse(Team& team, Shape block) {
  using Real = typename Team::Real;
  Real* misses = team.spare(kCodeSpare);
  save_tile(team, block, misses);
  interpolate_pyramid(team, block,
                      [=](int, int, int, Real guess, int place) { return guess + misses[place]; });
}

}  // namespace cubelet
