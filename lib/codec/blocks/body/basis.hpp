// A basis is the DCT, turned by reflections whose normals are small integers.
#pragma once

#include "codec/blocks/body/batch.hpp"

namespace cubelet {

inline constexpr int kMaxNormalPrecision = 14;

// Reflection k leaves the rows before k alone. Element k of its normal is 2^precision, and no other
// is larger. One whose other elements are all 0 is not applied.
struct Rotation {
  bool applies[kEdge];
  uint8_t precisions[kEdge];
  alignas(16) double normals[kEdge][kEdge];  // whole numbers, and 0 outside the rows that it turns
  double factors[kEdge];                     // 2 over the square of each normal
};

struct Turning {
  alignas(64) double rows[kEdge][kEdge + 1];
};

// cos(pi * numerator / denominator), from its series, since libm's last bit varies.
CUBELET_HOST_DEVICE double cosine(int numerator, int denominator) {
  numerator %= 2 * denominator;
  if (numerator > denominator) numerator = 2 * denominator - numerator;
  const bool obtuse = 2 * numerator > denominator;
  const double x = 3.141592653589793 * (obtuse ? denominator - numerator : numerator) / denominator;
  double sum = 1;
  CUBELET_UNROLL
  for (int k = 24; k >= 2; k -= 2) sum = 1 - sum * (x * x) * (1.0 / (k * (k - 1)));
  return obtuse ? -sum : sum;
}

// Inside rows(): each lane turns a column of its own.
template <class Team>
CUBELET_HOST_DEVICE void reflect(Team& team, const Rotation& rotation, int first, int order,
                                 Turning& turning) {
  if (!rotation.applies[first]) return;
  const double* normal = rotation.normals[first];
  constexpr int kOwn = Team::kSolo ? kEdge : 1;  // columns
  constexpr int kAtOnce = 8;                     // rows. The zeros among their elements do nothing
  const int start = first / kAtOnce * kAtOnce;
  double along[kOwn] = {};
  CUBELET_NO_UNROLL
  for (int from = start; from < order; from += kAtOnce) {
    CUBELET_UNROLL
    for (int j = 0; j < kAtOnce; ++j) {
      const double element = normal[from + j];
      team.lanes(kEdge, [&](int i) { along[i % kOwn] += element * turning.rows[from + j][i]; });
    }
  }
  for (double& sum : along) sum *= rotation.factors[first];
  CUBELET_NO_UNROLL
  for (int from = start; from < order; from += kAtOnce) {
    team.lanes(kEdge, [&](int i) {
      double turned[kAtOnce];
      CUBELET_UNROLL
      for (int j = 0; j < kAtOnce; ++j)
        turned[j] = turning.rows[from + j][i] - normal[from + j] * along[i % kOwn];
      CUBELET_UNROLL
      for (int j = 0; j < kAtOnce; ++j) turning.rows[from + j][i] = turned[j];
    });
  }
}

struct BasisScratch {
  Rotation rotation;
  Turning turning;
  double cosines[4 * kEdge];
};

template <class Team>
CUBELET_HOST_DEVICE void clear_rotation(Team& team, Rotation& rotation) {
  team.items(kEdge, [&](int k) { rotation.applies[k] = false; });
  team.each(Shape{1, kEdge, kEdge}, [&](int, int k, int j) { rotation.normals[k][j] = 0; });
}

// Gives the brick a basis, by its number among kBrickBases, from the scratch's rotation.
template <class Team>
CUBELET_HOST_DEVICE void build_basis(Team& team, const Pool& pool, Brick& brick, int number,
                                     int order, BasisScratch& scratch) {
  auto& rows = scratch.turning.rows;
  team.items(4 * order, [&](int m) { scratch.cosines[m] = cosine(m, 2 * order); });
  const double scales[2] = {sqrt(1.0 / order), sqrt(2.0 / order)};
  team.each(Shape{1, kEdge, kEdge}, [&](int, int k, int i) {
    const double scale = k == 0 ? scales[0] : scales[1];
    rows[k][i] =
        k < order && i < order ? scale * scratch.cosines[k * (2 * i + 1) % (4 * order)] : 0;
  });
  team.rows(1, [&](int) {
    for (int first = 0; first + 1 < order; ++first) {
      reflect(team, scratch.rotation, first, order, scratch.turning);
    }
  });
  const auto store = [&]<class Real>(Real) {
    auto* basis = pool.take_for<Basis<Real>>(team);
    if (basis == nullptr) return;
    // Dust would slow a CPU down with subnormal products.
    const auto swept = [](double x) { return static_cast<Real>(absolute(x) < 0x1p-40 ? 0 : x); };
    team.each(Shape{1, kEdge, kEdge}, [&](int, int a, int b) {
      basis->synthesis[a][b] = swept(rows[a][b]);
      basis->analysis[a][b] = swept(rows[b][a]);
    });
    team.once([&] { brick.models[number / kBasisSlots].bases[number % kBasisSlots] = basis; });
  };
  brick.map.wide ? store(0.0) : store(0.0F);
}

inline constexpr int kMostReflectionBytes = 4 * kEdge;

// A rotation is one of these for each row but the last.
template <class Io>
CUBELET_HOST_DEVICE void code_reflection(Io& io, int order, int first, Rotation& rotation) {
  const int code =
      static_cast<int>(io.bits(rotation.applies[first] ? rotation.precisions[first] + 1 : 0, 4));
  rotation.applies[first] = code > 0;
  if (code == 0) return;
  rotation.precisions[first] = static_cast<uint8_t>(code - 1);
  const int one = 1 << (code - 1);
  double* normal = rotation.normals[first];
  normal[first] = one;
  double square = normal[first] * normal[first];
  Rice elements(one / 4);
  for (int j = first + 1; j < order; ++j) {
    const int64_t element = elements.code_from(io, 0, Io::kReads ? 0 : static_cast<int>(normal[j]));
    io.check(element >= -one && element <= one, "a basis is out of range");
    normal[j] = static_cast<int16_t>(element);
    square += normal[j] * normal[j];
  }
  rotation.factors[first] = 2 / square;
}

// The plain DCT, for every basis of a brick that has samples to learn from.
struct DctStep {
  static constexpr int kThreads = 128;
  using Scratch = BasisScratch;

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int index, Scratch& scratch) {
    const int slot = index % kBasisSlots;
    Brick& brick = batch.bricks[index / kBasisSlots];
    const int order = batch.jobs[index / kBasisSlots].grid().basis_order(slot);
    if (order == 0 || !brick.map.lossy || brick.learning.sample_count == 0) return;
    clear_rotation(team, scratch.rotation);
    build_basis(team, batch.pool, brick, slot, order, scratch);
    team.once([&] { brick.models[1].bases[slot] = brick.models[0].bases[slot]; });
  }
};

}  // namespace cubelet
