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

// Jacobi's method. Each round turns 16 pairs of rows that share none, as in a tournament.
template <class Team>
CUBELET_HOST_DEVICE void diagonalise(Team& team, int order, Eigensystem& system) {
  constexpr int kSweeps = 4;  // a fifth gains under 0.01%
  auto& m = system.matrix;
  const int players = (order + 1) & ~1;
  const int count = players / 2;
  team.each(Shape{1, kEdge, kEdge},
            [&](int, int i, int j) { system.vectors[i][j] = i == j ? 1 : 0; });
  for (int round = 0; round < kSweeps * (players - 1); ++round) {
    const int turn_of_table = round % (players - 1);
    const auto seat = [=](int i) { return i < players - 1 ? i : i - (players - 1); };
    team.items(count, [&](int k) {
      const int p = system.pairs[k][0] = k == 0 ? players - 1 : seat(turn_of_table + k);
      const int q = system.pairs[k][1] = seat(turn_of_table + players - 1 - k);
      const double gap = m[q][q] - m[p][p];
      const double twice = 2 * m[p][q];
      const double spread = absolute(gap) + sqrt(gap * gap + twice * twice);
      const bool turns = spread > 1e-100;
      const double scale = 1 / sqrt(turns ? spread * spread + twice * twice : 1);
      system.cosines[k] = turns ? spread * scale : 1;
      system.sines[k] = turns ? (gap < 0 ? -twice : twice) * scale : 0;
    });
    const auto turn = [&](int k, double& a, double& b) {
      const double first = system.cosines[k] * a - system.sines[k] * b;
      b = system.sines[k] * a + system.cosines[k] * b;
      a = first;
    };
    team.rows(count, [&](int k) {
      const auto [p, q] = system.pairs[k];
      team.lanes(kEdge, [&, p = p, q = q](int i) {
        turn(k, m[p][i], m[q][i]);
        turn(k, system.vectors[p][i], system.vectors[q][i]);
      });
    });
    team.rows(count, [&](int k) {
      const auto [p, q] = system.pairs[k];
      team.lanes(players, [&, p = p, q = q](int i) { turn(k, m[i][p], m[i][q]); });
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
    diagonalise(team, order, scratch.system);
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
      own[3] = static_cast<double>(shape.count());
    });
    chosen = team.any_bits(chosen);
    if (chosen == 0) return {};
    team.each(Shape{1, kEdge, kEdge}, [&](int, int i, int j) {
      double sum = 0;
      for (uint32_t left = chosen; left != 0; left &= left - 1) {
        sum +=
            learning.samples[trailing_zeros(left)].grams[slot / 2].products[max(i, j)][min(i, j)];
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
    return {sums[0], sums[2] / sums[3], sums[1] * 0.1 + 1e-12 * trace};
  }

  // A coefficient of variance v costs log2(v) / 2 bits, give or take a constant. Rounding a normal
  // to steps of d leaks d^2 / 3 of each eigenvalue into the later ones, and costs log2(1 / d) bits
  // an element. This is where the two slopes meet.
  CUBELET_HOST_DEVICE static int precision_for(const double* variances, int first, int order,
                                               double lines) {
    double contrast = 1e-9;
    for (int j = first + 1; j < order; ++j) {
      const double ratio = variances[first] / variances[j];
      contrast += ratio + 1 / ratio - 2;
    }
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
    team.items(order - 1, [&](int first) {
      rotation.precisions[first] =
          static_cast<uint8_t>(precision_for(scratch.variances, first, order, lines));
    });
    for (int first = 0; first + 1 < order; ++first) {
      const double* wanted = scratch.system.vectors[scratch.vector_of[first]];
      team.items(order - first, [&](int below) {
        double sum = 0;
        CUBELET_UNROLL_4
        for (int i = 0; i < order; ++i) sum += rows[first + below][i] * wanted[i];
        scratch.parts[first + below] = sum;
      });
      uint32_t used = 0;
      team.rows(1, [&](int) {
        double norm = 1e-60;
        CUBELET_UNROLL_4
        for (int j = first; j < order; ++j) norm += scratch.parts[j] * scratch.parts[j];
        const double own = scratch.parts[first];
        const double one = power_of_two(rotation.precisions[first]);
        const double factor = one / (own < 0 ? own - sqrt(norm) : own + sqrt(norm));
        team.lanes(order - first, [&](int below) {
          const double element =
              below == 0 ? one : nearest(clamp(scratch.parts[first + below] * factor, -one, one));
          rotation.normals[first][first + below] = static_cast<int16_t>(element);
          used |= below > 0 && element != 0 ? 1 : 0;
        });
      });
      used = team.any_bits(used);
      team.once([&] { rotation.applies[first] = used != 0; });
      team.rows(1, [&](int) { reflect(team, rotation, first, order, scratch.basis.turning); });
    }
  }
};

}  // namespace cubelet
