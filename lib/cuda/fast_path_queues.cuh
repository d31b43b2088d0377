// Sorts the narrow blocks that are to be encoded, by the kernel that takes them.
#pragma once

#include "cuda/fast_path_work_item.cuh"

namespace cubelet::cuda {

static __global__ void queue_unusual_blocks(const __grid_constant__ Batch batch) {
  with_own_work_item(batch, queue_of(Phase::kEncode, false), [&](WorkItem work_item) {
    if (!is_fast_path(batch, work_item)) batch.push(kUnusualQueue, work_item);
  });
}

// Unusual blocks are left over, unless they were done beside the predictor.
static __global__ void queue_fast_path_blocks(const __grid_constant__ Batch batch,
                                              const Prediction* predictions,
                                              FastPathWorkItem* work_items) {
  with_own_work_item(batch, queue_of(Phase::kEncode, false), [&](WorkItem work_item) {
    if (!is_fast_path(batch, work_item)) {
      if (!has_fast_path_predictor(batch)) batch.push(kLeftOverQueue, work_item);
      return;
    }
    const Brick& brick = batch.bricks[work_item.brick];
    const Prediction* prediction = nullptr;
    if (needs_predictions(batch, work_item.brick)) {
      const Prediction* own = predictions + prediction_index(batch, work_item);
      if (own->is_usable) prediction = own;
    }
    const uint32_t transform = brick.learning.modes & kTransformModes;
    if (prediction == nullptr && may_predict(brick) && transform != 0)
      return batch.push(kLeftOverQueue, work_item);
    FastPathWorkItem& filled =
        work_items[atomicAdd(&batch.counters->queues[kFastPathQueue].count, 1)];
    fill_work_item(batch, work_item, filled);
    filled.prediction = prediction;
    filled.bases = brick.models[0].bases_for<float>(whole_block());
    if (transform != 0) filled.mode = static_cast<Mode>(trailing_zeros(transform));
  });
}

}  // namespace cubelet::cuda
