// What a basis is learned from: the Gram matrices of a sample block's lines, in the DCT domain.
// The Team has gram(weights, groups), which for each axis and group adds up u[i] * u[j] over the
// lines in order, where u is a line of tile() times its weight. Only j <= i is needed.
#pragma once

#include "codec/blocks/logarithm.hpp"
#include "codec/blocks/team.hpp"

namespace cubelet {

// Lines (a, b) with an even a. The others too would gain 0.2%.
inline constexpr int kGramLines = kBlockRows / 2;
inline constexpr int kGramGroups = 4;
inline constexpr int kGramGroupLines = kGramLines / kGramGroups;

template <class Layout>
CUBELET_HOST_DEVICE int gram_layer_start(int axis, int layer) {
  return line_start<Layout>(axis, 2 * layer, 0);
}

// Of a block's values, those that its Gram for an axis is taken from.
CUBELET_HOST_DEVICE int gram_value_count(Shape shape, int axis) {
  const int layers = shape[axis == 0 ? 1 : 0];
  return static_cast<int>(shape.count()) / layers * divide_up(layers, 2);
}

using GramWeights = float[3][kGramLines];

// Short sums in float lose nothing that matters.
struct GramGroups {
  alignas(64) float products[3][kGramGroups][kEdge][kEdge];
};

// Of one block and axis.
struct Gram {
  float products[kEdge][kEdge];
  float lines;  // that are not quiet
  float noise;  // what the quantiser's own error would add to each product on the diagonal
};

// Of the work values in tile(), which are lost, as are the masks. It is the logarithm of each
// coefficient that costs bits, so a line is scaled by the geometric mean of its coefficients: 0.7%
// better than by their mean square.
template <class Team>
CUBELET_HOST_DEVICE void measure_grams(Team& team, Shape shape, BlockBases<typename Team::Real> dct,
                                       Gram* grams) {
  using Layout = typename Team::Layout;
  team.template tensor<false>(shape, shape, dct);
  auto* groups = reinterpret_cast<GramGroups*>(team.spare(kOddsSpare));
  const auto* tile = team.tile();
  static_assert(sizeof(GramWeights) <= offsetof(BlockNotes, reals));
  auto& weights = *reinterpret_cast<GramWeights*>(&team.notes());
  auto& activities = *reinterpret_cast<GramWeights*>(team.notes().reals);
  const auto weigh = [&](int axis, int layer, int b) {
    const int line = layer * kEdge + b;
    const auto* samples =
        tile + gram_layer_start<Layout>(axis, layer) + line_start<Layout>(axis, 0, b);
    int logs = 0;
    CUBELET_UNROLL
    for (int i = 1; i < kEdge; ++i) {
      const auto c = static_cast<float>(samples[i * Layout::pitch(axis)]);
      logs += coarse_log2(fma(c, c * 0.33F, 1.0F));
    }
    const float size =
        coarse_exp2(static_cast<float>(logs) * (1 / static_cast<float>(max(shape[axis] - 1, 1))));
    weights[axis][line] = sqrtf(1 / size);
    activities[axis][line] = (size - 1) / (size + 1);
  };
  team.rows(kGramLines / kEdge, [&](int layer) {
    CUBELET_UNROLL
    for (int axis = 0; axis < 3; ++axis) team.lanes(kEdge, [&](int b) { weigh(axis, layer, b); });
  });
  team.rows(3, [&](int axis) {
    constexpr float kFixedOne = 0x1p40F;
    int64_t lines = 0;
    int64_t noise = 0;
    team.spread(kGramLines, [&](int i) {
      const float activity = activities[axis][i];
      lines += static_cast<int64_t>(activity * kFixedOne);
      noise += static_cast<int64_t>(activity * weights[axis][i] * weights[axis][i] * kFixedOne);
    });
    lines = team.sum_of_lanes(lines);
    noise = team.sum_of_lanes(noise);
    if (!team.is_first_lane()) return;
    grams[axis].lines = static_cast<float>(lines) / kFixedOne;
    grams[axis].noise = static_cast<float>(noise) / kFixedOne;
  });
  team.gram(weights, *groups);
  team.map(
      Shape{3, kEdge, kEdge},
      [=](int axis, int i, int j) {
        float sum = 0;
        CUBELET_UNROLL
        for (const auto& group : groups->products[axis]) sum += group[i][j];
        return sum;
      },
      [=](int axis, int i, int j, float sum) { grams[axis].products[i][j] = j <= i ? sum : 0; });
}

}  // namespace cubelet
