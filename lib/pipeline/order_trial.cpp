#include "pipeline/order_trial.hpp"

#include <cmath>

namespace cubelet::pipeline {
namespace {

// Between any two neighbours along the axis. It ends at the first that is not above 0.
double least_step_along(size_t axis, ArrayReader& values, const BrickSamples& samples) {
  constexpr uint64_t kTileValues = uint64_t{1} << 20;
  const Dims& shape = samples.shape();
  const Slab whole = Slab::whole(shape);
  // The planes of a tile are read with the one before them.
  Dims unit = filled_like(shape, 1);
  unit[axis] = std::min(shape[axis], kBlockEdge);
  double least = HUGE_VAL;
  for_each_cell(whole, tile_shape(shape, unit, kTileValues), [&](const Slab& cell) {
    Slab slab = cell.meet(whole);
    if (least <= 0 || !values.holds_data(slab)) return;
    if (slab.start[axis] > 0) {
      --slab.start[axis];
      ++slab.count[axis];
    }
    const std::vector<double> numbers = samples.numbers_in(Sample(values, samples.element(), slab));
    const uint64_t pitch = Strided::dense(nullptr, slab.count, 1).pitch_bytes[axis];
    const uint64_t length = pitch * slab.count[axis];
    for (uint64_t first = 0; first < numbers.size(); first += length) {
      for (uint64_t i = first + pitch; i < first + length; ++i) {
        const double step = numbers[i] - numbers[i - pitch];
        if (step < least) least = step;
      }
    }
  });
  return least;
}

}  // namespace

void choose_how_to_keep_order(const SampleSource& source, const Fold& fold, Decision& decision) {
  // What keeps its extremes may be one chunk of many, and only a lattice orders those.
  if (!decision.order || decision.bound.kind != BoundKind::kAbs || decision.keep_extremes ||
      decision.order->least_step == 0) {
    return;
  }
  const BrickSamples samples(source, fold.element(), fold.shape(), decision);
  std::vector<Sample> tiles = samples.cheap_tiles(fold.chunk());
  const auto bytes_under = [&](const Decision& choice) {
    const BrickSamples own(source, fold.element(), fold.shape(), choice);
    uint64_t sum = 0;
    for (Sample& tile : tiles) sum += own.encode(tile, fold.chunk(), choice.bound);
    return sum;
  };
  const uint64_t lattice_bytes = bytes_under(decision);
  const auto pays = [&](double step) {
    return step > 0 && bytes_under(with_order_by_bound(decision, step)) < lattice_bytes;
  };
  if (!pays(decision.order->least_step)) return;
  const double step = least_step_along(decision.order->axis, source.values, samples);
  if (pays(step)) decision = with_order_by_bound(decision, step);
}

}  // namespace cubelet::pipeline
