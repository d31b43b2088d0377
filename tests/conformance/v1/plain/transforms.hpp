// "From codes to work values", where it is version 1's own.
#pragma once

#include <cmath>

#include "conformance/v1/plain/body.hpp"

namespace plain::v1 {

inline double cosine(int a, int b) {
  a %= 2 * b;
  if (a > b) a = 2 * b - a;
  const bool obtuse = 2 * a > b;
  if (obtuse) a = b - a;
  const double x = (3.141592653589793 * a) / b;
  double s = 1;
  for (int k = 24; k >= 2; k -= 2) s = 1 - (s * (x * x)) / (k * (k - 1));
  return obtuse ? -s : s;
}

inline Matrix synthesis(int n, const std::vector<Reflection>& reflections) {
  Matrix s{};
  for (int k = 0; k < n; ++k) {
    for (int i = 0; i < n; ++i) {
      s[k][i] = std::sqrt((k > 0 ? 2.0 : 1.0) / n) * cosine(k * (2 * i + 1), 2 * n);
    }
  }
  for (const auto& [first, v] : reflections) {
    double norm = 0;
    for (int j = first; j < n; ++j) norm += v[j] * v[j];
    for (int i = 0; i < n; ++i) {
      double t = 0;
      for (int j = first; j < n; ++j) t += v[j] * s[j][i];
      for (int j = first; j < n; ++j) s[j][i] -= (2 * v[j] / norm) * t;
    }
  }
  return s;
}

template <class Code>
void undo_difference(std::vector<Code>& codes, const Block& block,
                     const std::vector<bool>& missing) {
  for (int axis = 2; axis >= 0; --axis) {
    const __int128_t t = block.taps[axis][0];
    const __int128_t u = block.taps[axis][1];
    if (t == 0 && u == 0) continue;
    change_lines(codes, block.shape, block.shape, axis, [&](auto& line, const auto& places) {
      Code a = 0;
      Code b = 0;
      bool first = true;
      for (size_t i = 0; i < line.size(); ++i) {
        if (missing[places[i]]) {
          line[i] = 0;
          continue;
        }
        line[i] = static_cast<Code>(line[i] + ((t * a + u * b + 8) >> 4));
        b = first ? line[i] : a;
        a = line[i];
        first = false;
      }
    });
  }
}

}  // namespace plain::v1
