// What a basis is learned from: the Gram matrices of a sample block's lines, in the DCT domain.
// The Team has gram(axis, weights, products), which for each group of two layers adds up
// u[i] * u[j] over the lines in order, where u is a line of tile() times its weight.
#pragma once

#include "codec/blocks/logarithm.hpp"
#include "codec/blocks/team.hpp"

namespace cubelet {

inline constexpr int kGramGroups = 16;

// Short sums in float lose nothing that matters.
struct GramGroups {
  alignas(64) float products[kGramGroups][kEdge][kEdge];
};

// Of one block and axis.
struct Gram {
  float products[kEdge][kEdge];
  float lines;  // that are not quiet
  float noise;  // what the quantiser's own error would add to each product on the diagonal
};

// Of the work values in tile(), which are lost, as is the mask. It is the logarithm of each
// coefficient that costs bits, so a line is scaled by the geometric mean of its coefficients: 0.7%
// better than by their mean square.
template <class Team>
CUBELET_HOST_DEVICE void measure_grams(Team& team, Shape shape, BlockBases<typename Team::Real> dct,
                                       Gram* grams) {
  using Layout = typename Team::Layout;
  team.template tensor<false>(shape, shape, dct);
  auto* groups = reinterpret_cast<GramGroups*>(team.spare(kOddsSpare));
  const auto* tile = team.tile();
  auto* weights = reinterpret_cast<float*>(team.notes().mask);
  float* activities = team.notes().reals;
  CUBELET_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    const float per_value = 1 / static_cast<float>(max(shape[axis] - 1, 1));

    team.each(Shape{1, kEdge, kEdge}, [=](int, int a, int b) {
      const auto* line = tile + line_start<Layout>(axis, a, b);
      int logs = 0;
      CUBELET_UNROLL
      for (int i = 1; i < kEdge; ++i) {
        const auto c = static_cast<float>(line[i * Layout::pitch(axis)]);
        logs += coarse_log2(fma(c, c * 0.33F, 1.0F));
      }
      const float size = coarse_exp2(static_cast<float>(logs) * per_value);
      weights[a * kEdge + b] = sqrtf(1 / size);
      activities[a * kEdge + b] = (size - 1) / (size + 1);
    });
    constexpr float kFixedOne = 0x1p40F;
    int64_t lines = 0;
    int64_t noise = 0;
    team.items(kBlockRows, [&](int i) {
      lines += static_cast<int64_t>(activities[i] * kFixedOne);
      noise += static_cast<int64_t>(activities[i] * weights[i] * weights[i] * kFixedOne);
    });
    lines = team.sum(lines);
    noise = team.sum(noise);
    team.once([=] {
      grams[axis].lines = static_cast<float>(lines) / kFixedOne;
      grams[axis].noise = static_cast<float>(noise) / kFixedOne;
    });
    team.gram(axis, weights, *groups);
    team.each(Shape{1, kEdge, kEdge}, [=](int, int i, int j) {
      float sum = 0;
      CUBELET_UNROLL
      for (const auto& group : groups->products) sum += group[i][j];
      grams[axis].products[i][j] = j <= i ? sum : 0;
    });
  }
}

}  // namespace cubelet
