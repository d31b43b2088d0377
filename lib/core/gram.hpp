// What a basis is learned from: the Gram matrices of a sample block's lines, in the DCT domain.
// The Team has gram(axis, weights, products), which for each group of four layers adds up
// u[i] * u[j] over the lines in order, where u is a line of tile() times its weight.
#pragma once

#include "core/block_decoder.hpp"

namespace cubelet {

inline constexpr int kGramGroups = 8;

// Sums in double, over the sample blocks that share an axis and a length.
struct Gram {
  double products[kEdge][kEdge];
  double noise;  // what the quantiser's own error would add to each product on the diagonal
};

// Of one block and axis. Short sums in float lose nothing that matters.
struct GramParts {
  alignas(64) float products[kGramGroups][kEdge][kEdge];
  float noise;
};

// Where line (a, b) along an axis starts; a and b are the other two axes, in order.
template <class Layout>
CUBELET_SHARED constexpr int line_start(int axis, int a, int b) {
  return a * Layout::pitch(axis == 0 ? 1 : 0) + b * Layout::pitch(axis == 2 ? 1 : 2);
}

// `job` names DCT bases. Lines are scaled to about one size, since it is the logarithm of each
// coefficient that costs bits; lines that will be quantised to nothing count for little.
template <class Team>
CUBELET_SHARED void sample_block(Team& team, const BlockJob& job, const ValueMap& map,
                                 const Basis<typename Team::Real>* bases, GramParts* parts) {
  using Layout = typename Team::Layout;
  const Shape shape = job.values.shape;
  find_masks(team, job, map);
  load_work(team, job, map);
  team.template tensor<false>(shape, shape, {bases, job.basis_index});
  const auto* tile = team.tile();
  float* weights = team.notes().reals;
  constexpr float kNoiseScale = 0x1p40F;
  const float quiet = TU(25, 200);
  const float first = TU(26, 0);
  CUBELET_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    const float per_value = 1 / static_cast<float>(greater(shape[axis] - 1, 1));
    int64_t noise = 0;
    team.each(Shape{1, kEdge, kEdge}, [&](int, int a, int b) {
      const auto* line = tile + line_start<Layout>(axis, a, b);
      float energy = first * static_cast<float>(line[0] * line[0]);
      CUBELET_UNROLL
      for (int i = 1; i < kEdge; ++i) {
        const auto c = static_cast<float>(line[i * Layout::pitch(axis)]);
        energy = fused(c, c, energy);
      }
      const float scale = 1 / (energy * per_value + quiet);
      weights[a * kEdge + b] = sqrtf(scale);
      noise += static_cast<int64_t>(energy * per_value * scale * scale * kNoiseScale);
    });
    noise = team.sum(noise);
    team.once([=] { parts[axis].noise = static_cast<float>(noise) / kNoiseScale; });
    team.gram(axis, weights, parts[axis]);
  }
}

}  // namespace cubelet
