// Which blocks take the fast path, and all that the kernel needs to know of one.
#pragma once

#include "cuda/wavefront_ring.cuh"

namespace cubelet::cuda {

// Thread (warp, lane) owns 32 values at every stage.
using FastPathTeam = GpuTeam<SharedFloat>;

CUBELET_DEVICE int32_t* fast_path_codes() {
  return reinterpret_cast<int32_t*>(FastPathTeam::spare(kCodeSpare));
}

// What the predictor's own kernel leaves of a fast-path block.
struct alignas(128) Prediction {
  int16_t codes[kBlockValues];
  Errors errors;  // under ErrorMode::kAverage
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
  double per_bound;
  ErrorMode error_mode;
  Mode mode;
  bool snaps;
  bool has_zeros;  // that are to be kept
  CorrectionRules rules;

  [[nodiscard]] CUBELET_DEVICE bool is_average() const { return error_mode == ErrorMode::kAverage; }

  template <class C>
  [[nodiscard]] CUBELET_DEVICE const C& converter() const {
    static_assert(sizeof(C) <= sizeof converter_bytes);
    return *reinterpret_cast<const C*>(converter_bytes);
  }
  template <class Action>
  CUBELET_DEVICE void with_converter(Action action) const {
    with_fast_path_converter(values.type, error_mode, action);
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

CUBELET_DEVICE bool has_kept_zeros(const Batch& batch, WorkItem work_item) {
  const int block = batch.jobs[work_item.brick].first_block + work_item.index;
  return batch.bricks[work_item.brick].map.anchored && batch.surveys[block].least_magnitude == 0;
}

// Those on which BlockEncoder would try the brick's modes, and nothing else unless that went wrong.
CUBELET_DEVICE bool is_plain(const Batch& batch, WorkItem work_item) {
  const BrickJob& job = batch.jobs[work_item.brick];
  const ValueMap& map = batch.bricks[work_item.brick].map;
  const BlockPlan& plan = batch.blocks_of(work_item.brick)[work_item.index].plan;
  bool has_converter = false;
  with_fast_path_converter(map.type, map.error_mode, [&](auto) { has_converter = true; });
  return has_converter && job.shape_of(work_item.index).count() == kBlockValues &&
         job.frame_count == 1 && map.lossy && map.lean == 0 && !map.by_plane &&
         !map.fill_in_range && !plan.masked && !plan.signs && !plan.pinned && !plan.patchy &&
         !plan.try_exact && !plan.must_be_exact &&
         !(map.error_mode == ErrorMode::kAverage && has_kept_zeros(batch, work_item));
}

// One transform, or the predictor, or both.
CUBELET_DEVICE bool has_fast_path_modes(const Brick& brick) {
  const uint32_t modes = brick.learning.modes;
  return (modes & mode_bit(Mode::kInterpolate)) == 0 &&
         (modes & kTransformModes) != kTransformModes;
}

CUBELET_DEVICE bool is_fast_path(const Batch& batch, WorkItem work_item) {
  return has_fast_path_modes(batch.bricks[work_item.brick]) && is_plain(batch, work_item);
}

CUBELET_DEVICE bool may_predict(const Brick& brick) {
  return (brick.learning.modes & mode_bit(Mode::kPredict)) != 0;
}

// For its plain blocks, whatever its modes turn out to be.
CUBELET_DEVICE bool can_have_predictions(const Batch& batch, int brick) {
  return has_fast_path_predictor(batch) && !batch.bricks[brick].map.wide &&
         has_short_pitches(batch.jobs[brick].values);
}

CUBELET_DEVICE bool needs_predictions(const Batch& batch, int brick) {
  return can_have_predictions(batch, brick) && may_predict(batch.bricks[brick]) &&
         has_fast_path_modes(batch.bricks[brick]);
}

// As for the predictor, with no prediction and no bases.
CUBELET_DEVICE void fill_work_item(const Batch& batch, WorkItem work_item, FastPathWorkItem& own) {
  const Brick& brick = batch.bricks[work_item.brick];
  Block& block = batch.blocks_of(work_item.brick)[work_item.index];
  own = {{},
         batch.jobs[work_item.brick].site(work_item.index).values,
         work_item,
         &block.code,
         {},
         brick.models[0].taps,
         nullptr,
         1 / brick.map.scale.bound,
         brick.map.error_mode,
         Mode::kPredict,
         block.plan.snaps,
         has_kept_zeros(batch, work_item),
         {brick.map.anchored, block.plan.sinks_zeros}};
  own.with_converter([&]<class C>(std::type_identity<C>) {
    new (own.converter_bytes) C(brick.map, brick.map.scale);
  });
}

}  // namespace cubelet::cuda
