// A basis is the DCT, turned by a few reflections. Whatever the reflections are rounded to, the
// result is orthogonal, so the encoder needs no inverse, and only a triangle is stored.
#pragma once

#include <array>
#include <vector>

#include "core/block.hpp"

namespace cubelet {

using Matrix = std::array<std::array<double, kEdge>, kEdge>;

inline constexpr int kMaxReflectionPrecision = 14;

// Mirrors rows `first` and later in the plane whose normal is 2^precision at `first`, and
// normal[j] at each later j.
struct Reflection {
  int first = 0;
  int precision = 0;
  std::array<int, kEdge> normal{};
};

// By rising `first`. None leaves the DCT.
using Rotation = std::vector<Reflection>;

// The orthonormal DCT-II, zero past its order.
const Matrix& dct(int order);

void reflect(Matrix& rows, int order, const Reflection& reflection);

template <class Real>
void build_basis(int order, const Rotation& rotation, Basis<Real>& basis);

}  // namespace cubelet
