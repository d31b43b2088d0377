// One transform on its own, for benchmarks and for tests of a back end.
#pragma once

#include "codec/blocks/team.hpp"

namespace cubelet {

template <class Team>
CUBELET_HOST_DEVICE void transform_tile(Team& team, Stage stage, Shape shape,
                                        BlockBases<typename Team::Real> bases) {
  if (stage == Stage::kWavelet) team.template wavelet<false>(shape);
  if (stage == Stage::kInverseWavelet) team.template wavelet<true>(shape);
  if (stage == Stage::kTensor) team.template tensor<false>(shape, shape, bases);
  if (stage == Stage::kInverseTensor) {
    team.template tensor<true>(shape, shape, bases);
  }
}

// `input` and `output` are of the Team's own Real type.
template <class Team>
CUBELET_HOST_DEVICE void transform_block(Team& team, Stage stage, const View& input,
                                         BlockBases<typename Team::Real> bases,
                                         const View& output) {
  using Real = typename Team::Real;
  using S = Storage<WordFor<Real>, true>;
  const Shape shape = input.shape;
  Real* tile = team.tile();
  if (shape.count() < kBlockValues) clear_tile(team);
  team.map(
      input, [=](int z, int y, int x) { return S::number(read_value<S>(input, z, y, x)); },
      [=](int z, int y, int x, Real value) { tile[Team::Layout::at(z, y, x)] = value; });
  transform_tile(team, stage, shape, bases);
  team.each(output, [=](int z, int y, int x) {
    write_value<S>(output, z, y, x, S::from_number(tile[Team::Layout::at(z, y, x)]));
  });
}

}  // namespace cubelet
