// Which blocks take the fast path, and all that the kernel needs to know of one.
#pragma once

#include "cuda/wavefront_ring.cuh"

namespace cubelet::cuda {

// Thread (warp, lane) owns 32 values at every stage.
using FastPathTeam = GpuTeam<SharedFloat>;

CUBELET_DEVICE int32_t* fast_path_codes() {
  return reinterpret_cast<int32_t*>(FastPathTeam::spare(kCodeSpare));
}

// Calls action(S{}) if values of the type have a linear converter with loops of its own.
template <class Action>
CUBELET_DEVICE void with_fast_path_storage(Type type, Action action) {
  with_storage(type, [&]<class S>(S storage) {
    if constexpr (kHasOwnLoops<S, float>) action(storage);
  });
}

// What the predictor's own kernel leaves of a fast-path block.
struct alignas(128) Prediction {
  int16_t codes[kBlockValues];
  int level;
  bool is_usable;  // every code fits, and every value keeps the bound without an outlier
  bool leans;      // its BiasSum is large

  // Of a row's codes. Those of a wavefront lie together.
  CUBELET_DEVICE static int row_start(int z, int y) {
    return PlainLayout::at((y + 2 * z) & 31, z, 0);
  }
};

// Only whole blocks have one, or thin volumes would need many times their own size.
CUBELET_DEVICE int prediction_index(const Batch& batch, WorkItem work_item) {
  const BrickJob& job = batch.jobs[work_item.brick];
  const Shape corner = job.grid().corner(work_item.index);
  const Shape whole = job.whole_grid();
  return job.first_whole_column + (corner.z / kEdge * whole.y + corner.y / kEdge) * whole.x +
         corner.x / kEdge;
}

struct alignas(16) FastPathWorkItem {
  std::byte converter_bytes[56];
  View values;
  WorkItem work_item;
  BlockCode* result;
  BlockBases<float> bases;
  const Taps* taps;
  const Prediction* prediction;  // if there is a usable one. It is the candidate of a transform
  Mode mode;
  bool snaps;
  bool has_zeros;  // that are to be kept
  CorrectionRules rules;

  template <class S>
  [[nodiscard]] CUBELET_DEVICE const Linear<S, float>& converter() const {
    static_assert(sizeof(Linear<S, float>) <= sizeof converter_bytes);
    return *reinterpret_cast<const Linear<S, float>*>(converter_bytes);
  }
};

struct FastPathWorkItems {
  FastPathWorkItem in_hand, next;
};

CUBELET_DEVICE FastPathWorkItems& fast_path_work_items() {
  __shared__ __align__(16) std::byte room[sizeof(FastPathWorkItems)];
  return *reinterpret_cast<FastPathWorkItems*>(room);
}

CUBELET_DEVICE const FastPathWorkItem& work_item_in_hand() {
  return fast_path_work_items().in_hand;
}

// Those on which BlockEncoder would try one transform, or the predictor, or both, and nothing else
// unless that went wrong.
CUBELET_DEVICE bool is_fast_path(const Batch& batch, WorkItem work_item) {
  const BrickJob& job = batch.jobs[work_item.brick];
  const ValueMap& map = batch.bricks[work_item.brick].map;
  const BlockPlan& plan = batch.blocks_of(work_item.brick)[work_item.index].plan;
  const uint32_t modes = batch.bricks[work_item.brick].learning.modes;
  bool has_converter = false;
  with_fast_path_storage(map.type, [&](auto) { has_converter = true; });
  return has_converter && job.shape_of(work_item.index).count() == kBlockValues &&
         job.frame_count == 1 && map.lossy && map.error_mode == ErrorMode::kAbsolute &&
         map.lean == 0 && !map.by_plane && !map.fill_in_range && !plan.masked && !plan.pinned &&
         !plan.patchy && !plan.try_exact && !plan.must_be_exact &&
         (modes & mode_bit(Mode::kInterpolate)) == 0 &&
         (modes & kTransformModes) != kTransformModes;
}

CUBELET_DEVICE bool may_predict(const Brick& brick) {
  return (brick.learning.modes & mode_bit(Mode::kPredict)) != 0;
}

// For its fast-path blocks.
CUBELET_DEVICE bool has_predictions(const Batch& batch, int brick) {
  return has_fast_path_predictor(batch) && may_predict(batch.bricks[brick]) &&
         !batch.bricks[brick].map.wide && has_short_pitches(batch.jobs[brick].values);
}

CUBELET_DEVICE void fill_work_item(const Batch& batch, WorkItem work_item,
                                   const Prediction* prediction, FastPathWorkItem& own) {
  const BrickJob& job = batch.jobs[work_item.brick];
  const Brick& brick = batch.bricks[work_item.brick];
  Block& block = batch.blocks_of(work_item.brick)[work_item.index];
  const uint32_t transform = brick.learning.modes & kTransformModes;
  own = {
      {},
      job.site(work_item.index).values,
      work_item,
      &block.code,
      brick.models[0].bases_for<float>(whole_block()),
      brick.models[0].taps,
      prediction,
      transform != 0 ? static_cast<Mode>(trailing_zeros(transform)) : Mode::kPredict,
      block.plan.snaps,
      brick.map.anchored && batch.surveys[job.first_block + work_item.index].least_magnitude == 0,
      {brick.map.anchored, block.plan.sinks_zeros}};
  with_fast_path_storage(brick.map.type, [&]<class S>(S) {
    new (own.converter_bytes) Linear<S, float>(brick.map, brick.map.scale);
  });
}

}  // namespace cubelet::cuda
