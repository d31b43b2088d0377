// Learns a basis: the eigenvectors of the samples' Gram matrix, as finely as pays for itself.
#pragma once

#include "codec/blocks/body/basis.hpp"

namespace cubelet {

struct Eigensystem {
  alignas(64) double matrix[kEdge][kEdge + 1];   // which ends diagonal
  alignas(64) double vectors[kEdge][kEdge + 1];  // by row
  double cosines[kEdge / 2], sines[kEdge / 2];
  int pairs[kEdge / 2][2];
};

// Jacobi's method. Each round turns 16 pairs of rows that share none, as in a tournament. A GPU is
// slow at roots of doubles, so angles are found in float, from elements that are divided by
// `trace`.
template <class Team>
CUBELET_HOST_DEVICE void diagonalise(Team& team, int order, double trace, Eigensystem& system) {
  constexpr int kSweeps = 3;  // a fourth gains under 0.05%
  const double per_trace = 1 / trace;
  auto& m = system.matrix;
  const int players = (order + 1) & ~1;
  const int count = players / 2;
  team.each(Shape{1, kEdge, kEdge},
            [&](int, int i, int j) { system.vectors[i][j] = i == j ? 1 : 0; });
  const auto seat = [=](int i) { return i < players - 1 ? i : i - (players - 1); };
  for (int round = 0, turn_of_table = 0; round < kSweeps * (players - 1);
       ++round, turn_of_table = seat(turn_of_table + 1)) {
    team.items(count, [&](int k) {
      const int p = system.pairs[k][0] = k == 0 ? players - 1 : seat(turn_of_table + k);
      const int q = system.pairs[k][1] = seat(turn_of_table + players - 1 - k);
      const auto scaled = [=](double element) {
        return absolute(element * per_trace) > 1e-18 ? static_cast<float>(element * per_trace) : 0;
      };
      const float gap = scaled(m[q][q] - m[p][p]);
      const float twice = scaled(2 * m[p][q]);
      const float spread = absolute(gap) + sqrtf(gap * gap + twice * twice);
      const bool turns = twice != 0;
      const float scale = 1 / sqrtf(turns ? spread * spread + twice * twice : 1);
      system.cosines[k] = turns ? spread * scale : 1;
      system.sines[k] = (gap < 0 ? -twice : twice) * scale;
    });
    const auto turn = [&](int k, double& a, double& b) {
      const double first = system.cosines[k] * a - system.sines[k] * b;
      b = system.sines[k] * a + system.cosines[k] * b;
      a = first;
    };
    team.rows(count, [&](int k) {
      const auto [p, q] = system.pairs[k];
      team.lanes(kEdge,
                 [&, p = p, q = q](int i) { turn(k, system.vectors[p][i], system.vectors[q][i]); });
      // The four elements at which this pair's rows meet another's columns turn both ways.
      team.spread(count, [&, p = p, q = q](int other) {
        const auto [r, s] = system.pairs[other];
        double corners[4] = {m[p][r], m[p][s], m[q][r], m[q][s]};
        turn(k, corners[0], corners[2]);
        turn(k, corners[1], corners[3]);
        turn(other, corners[0], corners[1]);
        turn(other, corners[2], corners[3]);
        m[p][r] = corners[0];
        m[p][s] = corners[1];
        m[q][r] = corners[2];
        m[q][s] = corners[3];
      });
    });
  }
}

struct LearnBasisStep {
  static constexpr int kThreads = 512;
  struct Scratch {
    BasisScratch basis;
    Eigensystem system;
    double products[kEdge][kEdge + 1];
    double variances[kEdge];  // falling
    int vector_of[kEdge];
    double parts[kEdge];
  };

  template <class Team>
  CUBELET_HOST_DEVICE static void run(Team& team, const Batch& batch, int index, Scratch& scratch) {
    const int number = index % kBrickBases;
    const BrickJob& job = batch.jobs[index / kBrickBases];
    Brick& brick = batch.bricks[index / kBrickBases];
    const int order = job.grid().basis_order(number % kBasisSlots);
    if (order < 2 || !brick.map.lossy || (number >= kBasisSlots && job.frame_count == 1)) return;
    const Totals totals = add_samples(team, job, brick.learning, number, scratch);
    if (!(totals.lines > 1) || !(totals.floor > 0 && totals.floor < 1e60)) return;
    diagonalise(team, order, totals.trace + totals.floor, scratch.system);
    team.items(order, [&](int i) {
      const auto& m = scratch.system.matrix;
      int rank = 0;
      for (int j = 0; j < order; ++j)
        rank += m[j][j] > m[i][i] || (m[j][j] == m[i][i] && j < i) ? 1 : 0;
      scratch.variances[rank] = max(m[i][i], 0.0) + totals.floor;
      scratch.vector_of[rank] = i;
    });
    find_reflections(team, order, totals.lines * totals.scale, scratch);

    team.each(Shape{1, order, kEdge}, [&](int, int k, int i) {
      double sum = 0;
      for (int j = 0; j < order; ++j)
        sum += scratch.products[j][i] * scratch.basis.turning.rows[k][j];
      scratch.system.matrix[k][i] = sum * scratch.basis.turning.rows[k][i];
    });
    team.items(order, [&](int k) {
      double variance = 0;
      for (int i = 0; i < order; ++i) variance += scratch.system.matrix[k][i];
      scratch.parts[k] = precise_log2((scratch.products[k][k] + totals.floor) /
                                      (max(variance, 0.0) + totals.floor));
    });
    Span& bytes = brick.sections[kRotationPart + number].content;
    write_items(team, batch.pool, order - 1, kMostReflectionBytes, bytes,
                [&](int first, BitWriter& out) {
                  code_reflection(out, order, first, scratch.basis.rotation);
                });
    const bool pays = team.share([&] {
      double gain_bits = 0;
      for (int k = 0; k < order; ++k) gain_bits += scratch.parts[k] / 2 * totals.lines;
      // Every angle that was fitted gains this much on the sample by chance, and nothing elsewhere.
      gain_bits += (totals.scale - 1) * (gain_bits - 1.44 * order * (order - 1) / 2);
      // Lines are not Gaussian, and gain more than this model says: 1.5 times is the best fit.
      if (gain_bits * 1.5 <= 8.0 * bytes.size) bytes = {};
      return bytes.size > 0;
    });
    if (pays) build_basis(team, batch.pool, brick, number, order, scratch.basis);
  }

 private:
  struct Totals {
    double lines = 0;
    double scale = 0;  // the values that will use the basis, over those that were sampled
    double floor = 0;  // of variances
    double trace = 0;
  };

  template <class Team>
  CUBELET_HOST_DEVICE static Totals add_samples(Team& team, const BrickJob& job,
                                                const Learning& learning, int number,
                                                Scratch& scratch) {
    const int slot = number % kBasisSlots;
    uint32_t chosen = 0;
    team.tasks(learning.sample_count, [&](int n) {
      const SampledBlock& sample = learning.samples[n];
      const Shape shape = job.shape_of(sample.block);
      if (sample.model != number / kBasisSlots || basis_slot(slot / 2, shape) != slot) return;
      chosen |= 1U << n;
      const Gram& gram = sample.grams[slot / 2];
      double* own = scratch.system.vectors[n];
      own[0] = gram.lines;
      own[1] = gram.noise;
      own[2] = sample.stands_for;
      own[3] = gram_value_count(shape, slot / 2);
    });
    chosen = team.any_bits(chosen);
    if (chosen == 0) return {};
    const int sample_count = learning.sample_count;
    team.each(Shape{1, kEdge, kEdge}, [&](int, int i, int j) {
      double sum = 0;
      CUBELET_UNROLL_4
      for (int n = 0; n < sample_count; ++n) {
        const float product = learning.samples[n].grams[slot / 2].products[max(i, j)][min(i, j)];
        sum += (chosen >> n & 1) != 0 ? product : 0;
      }
      scratch.products[i][j] = scratch.system.matrix[i][j] = sum;
    });
    double sums[4] = {};
    for (uint32_t left = chosen; left != 0; left &= left - 1) {
      for (int k = 0; k < 4; ++k) sums[k] += scratch.system.vectors[trailing_zeros(left)][k];
    }
    double trace = 0;
    for (int i = 0; i < kEdge; ++i) trace += scratch.products[i][i];
    team.wait();
    return {sums[0], sums[2] / sums[3], sums[1] * 0.1 + 1e-12 * trace, trace};
  }

  // A coefficient of variance v costs log2(v) / 2 bits, give or take a constant. Rounding a normal
  // to steps of d leaks d^2 / 3 of each eigenvalue into the later ones, and costs log2(1 / d) bits
  // an element. This is where the two slopes meet.
  CUBELET_HOST_DEVICE static int precision_for(const double* variances, const double* inverses,
                                               int first, int order, double lines) {
    double contrast = 1e-9;
    for (int j = first + 1; j < order; ++j)
      contrast += variances[first] * inverses[j] + variances[j] * inverses[first] - 2;
    const double bits = precise_log2(max(lines * contrast / (3 * (order - first - 1)), 1.0)) / 2;
    return static_cast<int>(min(nearest(bits), 1.0 * kMaxNormalPrecision));
  }

  // Each reflection takes a row to its eigenvector, and makes up for the rounding of those before.
  template <class Team>
  CUBELET_HOST_DEVICE static void find_reflections(Team& team, int order, double lines,
                                                   Scratch& scratch) {
    Rotation& rotation = scratch.basis.rotation;
    auto& rows = scratch.basis.turning.rows;
    team.each(Shape{1, kEdge, kEdge}, [&](int, int i, int j) { rows[i][j] = i == j ? 1 : 0; });
    clear_rotation(team, rotation);
    team.items(order, [&](int k) { scratch.parts[k] = 1 / scratch.variances[k]; });
    team.items(order - 1, [&](int first) {
      rotation.precisions[first] = static_cast<uint8_t>(
          precision_for(scratch.variances, scratch.parts, first, order, lines));
    });
    for (int first = 0; first + 1 < order; ++first) {
      const double* wanted = scratch.system.vectors[scratch.vector_of[first]];
      team.items(order - first, [&](int below) {
        double sum = 0;
        CUBELET_UNROLL
        for (int i = 0; i < kEdge; ++i) sum = fma(rows[first + below][i], wanted[i], sum);
        scratch.parts[first + below] = sum;
      });
      team.rows(1, [&](int) {
        // In fixed point, so that the order of the sum does not matter.
        constexpr double kOne = 0x1p30;
        int norm = 0;
        team.spread(order - first, [&](int below) {
          norm +=
              static_cast<int>(scratch.parts[first + below] * scratch.parts[first + below] * kOne);
        });
        const float length = sqrtf(static_cast<float>(team.sum_of_lanes(norm) + 1) * 0x1p-30F);
        const auto own = static_cast<float>(scratch.parts[first]);
        const auto one = static_cast<float>(1 << rotation.precisions[first]);
        const float factor = one / (own < 0 ? own - length : own + length);
        uint32_t others = 0;  // the sum of their squares, about that of `one` at most
        team.spread(order - first, [&](int below) {
          const auto part = static_cast<float>(scratch.parts[first + below]);
          const float element = below == 0 ? one : nearest(clamp(part * factor, -one, one));
          rotation.normals[first][first + below] = element;
          const auto whole = static_cast<int>(element);
          others += below > 0 ? whole * whole : 0;
        });
        others = team.sum_of_lanes(others);
        if (!team.is_first_lane()) return;
        rotation.applies[first] = others > 0;
        rotation.factors[first] = 2 / (static_cast<double>(others) + one * one);
      });
      team.rows(1, [&](int) { reflect(team, rotation, first, order, scratch.basis.turning); });
    }
  }
};

}  // namespace cubelet
