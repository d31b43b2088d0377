// The interpolate mode: each value is predicted from coarser ones that are already decoded.
#pragma once

#include "core/lifting.hpp"
#include "core/team.hpp"

namespace cubelet {

// Sample i (odd) of a line of `length` samples `pitch` apart, from the even ones around it.
template <class Real>
CUBELET_SHARED Real predict(const Real* here, int pitch, int i, int length) {
  const Real left = here[-pitch];
  if (i + 1 >= length) return left;
  const Real right = here[pitch];
  const bool far_left = i >= 3;
  const bool far_right = i + 3 < length;
  if (far_left && far_right) {
    return fused(Real{9}, left + right, -(here[-3 * pitch] + here[3 * pitch])) * Real{0.0625};
  }
  if (far_right) return fused(Real{3}, fused(Real{2}, right, left), -here[3 * pitch]) * Real{0.125};
  if (far_left) return fused(Real{3}, fused(Real{2}, left, right), -here[-3 * pitch]) * Real{0.125};
  return (left + right) * Real{0.5};
}

// Visits every value, coarse to fine, and puts visit(z, y, x, guess, code's place) in tile().
// Codes lie as a wavelet's coefficients would.
template <class Team, class Visit>
CUBELET_SHARED void interpolate_pyramid(Team& team, Shape block, Visit visit) {
  using Real = typename Team::Real;
  using Layout = typename Team::Layout;
  Real* tile = team.tile();
  team.once([=] { tile[0] = visit(0, 0, 0, Real{0}, 0); });
  for (int level = 4; level >= 0; --level) {
    const Shape grid = level_shape(block, level);
    for (int axis = 0; axis < 3; ++axis) {
      // Odd places on this axis, all places on earlier axes, and even places on later ones.
      const auto count = [=](int a) {
        return a < axis ? grid[a] : (grid[a] + (a == axis ? 0 : 1)) / 2;
      };
      const auto place = [=](int a, int i) { return a < axis ? i : 2 * i + (a == axis ? 1 : 0); };
      const int pitch = Layout::pitch(axis) << level;
      team.each(Shape{count(0), count(1), count(2)}, [=](int i, int j, int k) {
        const Shape p{place(0, i), place(1, j), place(2, k)};
        Real* here = tile + (Layout::at(p.z, p.y, p.x) << level);
        *here = visit(p.z << level, p.y << level, p.x << level,
                      predict(here, pitch, p[axis], grid[axis]),
                      Layout::at(split_index(p.z, grid.z), split_index(p.y, grid.y),
                                 split_index(p.x, grid.x)));
      });
    }
  }
}

// Work values in tile() become codes. Missing values get code 0.
template <class Team>
CUBELET_SHARED void interpolate_forward(Team& team, Shape block) {
  using Real = typename Team::Real;
  using Layout = typename Team::Layout;
  const Real* tile = team.tile();
  Real* codes = team.spare();
  const uint32_t* mask = team.notes().mask;
  interpolate_pyramid(team, block, [=](int z, int y, int x, Real guess, int place) {
    const Real miss = tile[Layout::at(z, y, x)] - guess;
    const Real code = is_set(mask, z, y, x) ? 0 : nearest(miss * Real{0.5});
    codes[place] = same_bits<Real>(static_cast<CodeFor<Real>>(code));
    return fused(Real{2}, code, guess);
  });
  team.map(
      block, [=](int z, int y, int x) { return codes[Layout::at(z, y, x)]; },
      [out = team.tile()](int z, int y, int x, Real code) { out[Layout::at(z, y, x)] = code; });
}

// Codes in tile() become work values.
template <class Team>
CUBELET_SHARED void interpolate_inverse(Team& team, Shape block) {
  using Real = typename Team::Real;
  const Real* codes = team.spare();
  copy_tile(team, team.tile(), team.spare());
  interpolate_pyramid(team, block, [=](int, int, int, Real guess, int place) {
    return fused(Real{2}, static_cast<Real>(as_code(codes[place])), guess);
  });
}

}  // namespace cubelet
