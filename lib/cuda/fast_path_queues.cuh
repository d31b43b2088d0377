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
    if (has_predictions(batch, work_item.brick)) {
      const Prediction* own = predictions + prediction_index(batch, work_item);
      if (own->is_usable) prediction = own;
    }
    if (prediction == nullptr && may_predict(brick) &&
        (brick.learning.modes & kTransformModes) != 0)
      return batch.push(kLeftOverQueue, work_item);
    fill_work_item(batch, work_item, prediction,
                   work_items[atomicAdd(&batch.counters->queues[kFastPathQueue].count, 1)]);
  });
}

}  // namespace cubelet::cuda
