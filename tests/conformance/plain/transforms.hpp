// The wavelet, basis and interpolate modes. Codes and values are a block's own, in raster order.
#pragma once

#include <cmath>

#include "conformance/plain/box.hpp"

namespace plain {

// Hands `change` each line of a corner along an axis, and the places that it came from.
template <class T, class Change>
void change_lines(std::vector<T>& values, const Point& shape, Point corner, int axis,
                  const Change& change) {
  std::vector<T> line(corner[axis]);
  std::vector<int> places(line.size());
  corner[axis] = 1;
  for (Point p : points_of(corner)) {
    for (size_t i = 0; i < line.size(); ++i, ++p[axis]) {
      places[i] = index_of(p, shape);
      line[i] = values[places[i]];
    }
    change(line, places);
    for (size_t i = 0; i < line.size(); ++i) values[places[i]] = line[i];
  }
}

// Where the sample at place `p` of `n` lies once the even ones come first.
inline int evens_first(int p, int n) { return p / 2 + p % 2 * ((n + 1) / 2); }

template <class Real>
void inverse_level(std::vector<Real>& s) {
  const int n = static_cast<int>(s.size());
  if (n < 2) return;
  const std::vector<Real> split = s;
  for (int i = 0; i < n; ++i) {
    s[i] = split[evens_first(i, n)] *
           static_cast<Real>(i % 2 == 0 ? 0.8698644516247813 : 1.149604398860241);
  }
  constexpr std::array kWeights = {0.443506852043971, 0.882911075530934, -0.052980118572961,
                                   -1.586134342059924};
  for (int step = 0; step < 4; ++step) {
    for (int i = step % 2; i < n; i += 2) {
      const Real sum = s[i > 0 ? i - 1 : 1] + s[i + 1 < n ? i + 1 : n - 2];
      s[i] = std::fma(-static_cast<Real>(kWeights[step]), sum, s[i]);
    }
  }
}

template <class Real>
void undo_wavelet(std::vector<Real>& values, const Point& shape) {
  for (int level = 3; level >= 0; --level) {
    for (int axis = 0; axis < 3; ++axis) {
      change_lines(values, shape, coarse(shape, 1 << level), axis,
                   [](auto& line, const auto&) { inverse_level(line); });
    }
  }
}

struct Reflection {
  int first = 0;
  std::array<double, 32> v{};
};

inline int slot_of(int axis, int length) { return 2 * axis + (length < 32 ? 1 : 0); }

using Matrix = std::array<std::array<double, 32>, 32>;

// `matrix_of(slot, n)` gives S, in double.
template <class Real, class MatrixOf>
void undo_basis(std::vector<Real>& values, const Point& shape, const MatrixOf& matrix_of) {
  for (int axis = 2; axis >= 0; --axis) {
    const int n = shape[axis];
    const Matrix s = matrix_of(slot_of(axis, n), n);
    change_lines(values, shape, shape, axis, [&](std::vector<Real>& out, const auto&) {
      const std::vector<Real> c = out;
      for (int i = 0; i < n; ++i) {
        out[i] = 0;
        for (int k = 0; k < n; ++k) {
          const auto entry = static_cast<Real>(std::abs(s[k][i]) < 0x1p-40 ? 0 : s[k][i]);
          out[i] = std::fma(entry, c[k], out[i]);
        }
      }
    });
  }
}

// `at(d)` is the value `d` grid points on from place `p` of `g`.
template <class Real, class At>
Real guess(int p, int g, const At& at) {
  const Real b = at(-1);
  if (p + 1 >= g) return b;
  const Real c = at(1);
  const bool has_a = p >= 3;
  const bool has_d = p + 3 < g;
  if (has_a && has_d) return std::fma(Real{9}, b + c, -(at(-3) + at(3))) * Real{0.0625};
  if (has_d) return std::fma(Real{3}, std::fma(Real{2}, c, b), -at(3)) * Real{0.125};
  if (has_a) return std::fma(Real{3}, std::fma(Real{2}, b, c), -at(-3)) * Real{0.125};
  return (b + c) * Real{0.5};
}

template <class Real>
std::vector<Real> undo_interpolation(const std::vector<Real>& codes, const Point& shape) {
  std::vector<Real> values(codes.size());
  values[0] = std::fma(Real{2}, codes[0], Real{0});
  for (int level = 4; level >= 0; --level) {
    const Point g = coarse(shape, 1 << level);
    const auto place = [&](const Point& p) {
      return index_of({p[0] << level, p[1] << level, p[2] << level}, shape);
    };
    for (int axis = 0; axis < 3; ++axis) {
      for (const Point& p : points_of(g)) {
        const int last_odd_axis = p[2] % 2 == 1 ? 2 : (p[1] % 2 == 1 ? 1 : p[0] % 2 - 1);
        if (last_odd_axis != axis) continue;
        const auto at = [&](int distance) {
          Point q = p;
          q[axis] += distance;
          return values[place(q)];
        };
        const Point code = {evens_first(p[0], g[0]), evens_first(p[1], g[1]),
                            evens_first(p[2], g[2])};
        values[place(p)] =
            std::fma(Real{2}, codes[index_of(code, shape)], guess<Real>(p[axis], g[axis], at));
      }
    }
  }
  return values;
}

}  // namespace plain
