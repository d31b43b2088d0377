#include "bitstream/basis.hpp"

namespace cubelet {
namespace {

// cos(pi * numerator / denominator), from its series, since libm's last bit varies.
double cosine(int numerator, int denominator) {
  numerator %= 2 * denominator;
  if (numerator > denominator) numerator = 2 * denominator - numerator;
  const bool obtuse = 2 * numerator > denominator;
  const double x = 3.141592653589793 * (obtuse ? denominator - numerator : numerator) / denominator;
  double sum = 1;
  for (int k = 24; k >= 2; k -= 2) sum = 1 - sum * (x * x) / (k * (k - 1));
  return obtuse ? -sum : sum;
}

Matrix make_dct(int order) {
  Matrix rows{};
  std::array<double, size_t{4} * kEdge> cosines{};
  for (int m = 0; m < 4 * order; ++m) cosines[m] = cosine(m, 2 * order);
  for (int k = 0; k < order; ++k) {
    const double scale = std::sqrt((k == 0 ? 1.0 : 2.0) / order);
    for (int i = 0; i < order; ++i) rows[k][i] = scale * cosines[k * (2 * i + 1) % (4 * order)];
  }
  return rows;
}

}  // namespace

const Matrix& dct(int order) {
  static const std::vector<Matrix> all = [] {
    std::vector<Matrix> matrices;
    matrices.reserve(kEdge + 1);
    for (int n = 0; n <= kEdge; ++n) matrices.push_back(make_dct(n));
    return matrices;
  }();
  return all[order];
}

void reflect(Matrix& rows, int order, const Reflection& reflection) {
  std::array<double, kEdge> normal{};
  std::array<double, kEdge> along{};
  double norm = 0;
  for (int j = reflection.first; j < order; ++j) {
    normal[j] = j == reflection.first ? 1 << reflection.precision : reflection.normal[j];
    if (normal[j] == 0) continue;
    norm += normal[j] * normal[j];
    for (int i = 0; i < kEdge; ++i) along[i] += normal[j] * rows[j][i];
  }
  for (int j = reflection.first; j < order; ++j) {
    if (normal[j] == 0) continue;
    const double factor = 2 * normal[j] / norm;
    for (int i = 0; i < kEdge; ++i) rows[j][i] -= factor * along[i];
  }
}

template <class Real>
void build_basis(int order, const Rotation& rotation, Basis<Real>& basis) {
  Matrix rows = dct(order);
  for (const Reflection& reflection : rotation) reflect(rows, order, reflection);
  for (int k = 0; k < kEdge; ++k) {
    for (int i = 0; i < kEdge; ++i) {
      // Dust would slow a CPU down with subnormal products.
      const double value = absolute(rows[k][i]) < 0x1p-40 ? 0 : rows[k][i];
      basis.synthesis[k][i] = basis.analysis[i][k] = static_cast<Real>(value);
    }
  }
}

template void build_basis(int, const Rotation&, Basis<float>&);
template void build_basis(int, const Rotation&, Basis<double>&);

}  // namespace cubelet
