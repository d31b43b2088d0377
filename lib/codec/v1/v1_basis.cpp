#include "codec/v1/v1_basis.hpp"

namespace cubelet::v1 {
namespace {

using Matrix = std::array<std::array<double, kEdge>, kEdge>;

// cos(pi * numerator / denominator), from its series, since libm's last bit varies.
double cosine(int numerator, int denominator) {
  if (numerator > denominator) numerator = 2 * denominator - numerator;
  const bool obtuse = 2 * numerator > denominator;
  const double x = 3.141592653589793 * (obtuse ? denominator - numerator : numerator) / denominator;
  double sum = 1;
  for (int k = 24; k >= 2; k -= 2) sum = 1 - sum * (x * x) / (k * (k - 1));
  return obtuse ? -sum : sum;
}

Matrix dct_rows(int order) {
  Matrix rows{};
  std::array<double, size_t{4} * kEdge> cosines{};
  for (int m = 0; m < 4 * order; ++m) cosines[m] = cosine(m, 2 * order);
  for (int k = 0; k < order; ++k) {
    const double scale = std::sqrt((k == 0 ? 1.0 : 2.0) / order);
    for (int i = 0; i < order; ++i) rows[k][i] = scale * cosines[k * (2 * i + 1) % (4 * order)];
  }
  return rows;
}

void mirror_rows(Matrix& rows, int order, const Reflection& reflection) {
  std::array<double, kEdge> along{};
  double norm = 0;
  for (int j = reflection.first; j < order; ++j) {
    const double element = reflection.normal[j];
    if (element == 0) continue;
    norm += element * element;
    for (int i = 0; i < kEdge; ++i) along[i] += element * rows[j][i];
  }
  for (int j = reflection.first; j < order; ++j) {
    if (reflection.normal[j] == 0) continue;
    const double factor = 2.0 * reflection.normal[j] / norm;
    for (int i = 0; i < kEdge; ++i) rows[j][i] -= factor * along[i];
  }
}

}  // namespace

template <class Real>
Synthesis<Real>::Synthesis(const V1Rotation& rotation) {
  Matrix exact = dct_rows(rotation.order);
  for (const Reflection& each : rotation.reflections) mirror_rows(exact, rotation.order, each);
  for (int k = 0; k < rotation.order; ++k) {
    for (int i = 0; i < rotation.order; ++i) {
      rows[k * kEdge + i] = absolute(exact[k][i]) < 0x1p-40 ? 0 : static_cast<Real>(exact[k][i]);
    }
  }
}

template struct Synthesis<float>;
template struct Synthesis<double>;

}  // namespace cubelet::v1
