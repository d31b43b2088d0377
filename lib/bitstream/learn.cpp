#include "bitstream/learn.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <bit>

namespace cubelet {
namespace {

using Square = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, 0, kEdge, kEdge>;
using Line = Eigen::Matrix<double, Eigen::Dynamic, 1, 0, kEdge, 1>;

// A coefficient of variance v costs log2(v) / 2 bits, give or take a constant. Rounding a normal
// to steps of d leaks d^2 / 3 of each eigenvalue into the later ones, and costs log2(1 / d) bits an
// element. This is where the two slopes meet.
int precision_for(const Line& variances, int first, double line_count) {
  const auto order = static_cast<int>(variances.size());
  double contrast = 1e-9;
  for (int j = first + 1; j < order; ++j) {
    const double ratio = variances[first] / variances[j];
    contrast += ratio + 1 / ratio - 2;
  }
  const double bits = precise_log2(line_count * contrast / (3 * (order - first - 1))) / 2;
  return static_cast<int>(std::clamp(nearest(bits), 0.0, 1.0 * kMaxReflectionPrecision));
}

// The reflection that takes row `first` of `rows` to `wanted`, as far as later rows allow.
Reflection reflection_towards(const Matrix& rows, const Line& wanted, int first, int precision) {
  const auto order = static_cast<int>(wanted.size());
  Eigen::Matrix<double, kEdge, 1> whole = Eigen::Matrix<double, kEdge, 1>::Zero();
  auto part = whole.head(order);
  for (int j = first; j < order; ++j) {
    part[j] = Eigen::Map<const Eigen::VectorXd>(rows[j].data(), order).dot(wanted);
  }
  const double lead = part[first] + std::copysign(part.norm() + 1e-30, part[first]);
  Reflection reflection{first, precision, {}};
  for (int j = first + 1; j < order; ++j) {
    reflection.normal[j] = static_cast<int>(nearest(part[j] / lead * (1 << precision)));
  }
  return reflection;
}

double stored_bits(const Reflection& reflection, int order) {
  double bits = 4;
  for (int j = reflection.first + 1; j < order; ++j) {
    bits += 1.5 + static_cast<int>(std::bit_width(zigzag(reflection.normal[j])));
  }
  return bits;
}

}  // namespace

Rotation learn_rotation(const Gram& gram, int order, double scale) {
  if (order < 2) return {};
  Square products(order, order);
  for (int i = 0; i < order; ++i) {
    for (int j = 0; j < order; ++j) products(i, j) = gram.products[std::max(i, j)][std::min(i, j)];
  }
  const double line_count = gram.lines;
  if (!(line_count > 1) || !products.allFinite()) return {};
  const double floor = gram.noise * 0.1 + 1e-12 * products.trace();
  const Eigen::SelfAdjointEigenSolver<Square> solver(products);
  if (solver.info() != Eigen::Success) return {};
  const Line variances = solver.eigenvalues().reverse().cwiseMax(0.0).array() + floor;

  // Each reflection makes up for the rounding of those before it.
  Matrix rows{};
  for (int i = 0; i < order; ++i) rows[i][i] = 1;
  Rotation rotation;
  double cost_bits = 0;
  for (int first = 0; first + 1 < order; ++first) {
    const Reflection reflection =
        reflection_towards(rows, solver.eigenvectors().col(order - 1 - first), first,
                           precision_for(variances, first, line_count * scale));
    if (std::ranges::all_of(reflection.normal, [](int element) { return element == 0; })) continue;
    reflect(rows, order, reflection);
    rotation.push_back(reflection);
    cost_bits += stored_bits(reflection, order);
  }

  double gain_bits = 0;
  for (int k = 0; k < order; ++k) {
    const Line row = Eigen::Map<const Eigen::VectorXd>(rows[k].data(), order);
    const double variance = std::max(row.dot(products.lazyProduct(row)), 0.0) + floor;
    gain_bits += precise_log2((products(k, k) + floor) / variance) / 2 * line_count;
  }
  // Every angle that was fitted gains this much on the sample by chance, and nothing elsewhere.
  const double chance_bits = 1.44 * order * (order - 1) / 2;
  gain_bits += (scale - 1) * (gain_bits - chance_bits);
  // Lines are not Gaussian, and gain more than this model says: 1.5 times is the best fit.
  return gain_bits * 1.5 > cost_bits ? rotation : Rotation{};
}

}  // namespace cubelet
