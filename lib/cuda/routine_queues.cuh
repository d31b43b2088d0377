// Sorts the narrow blocks that are to be encoded, by the kernel that takes them.
#pragma once

#include "cuda/routine_ticket.cuh"

namespace cubelet::cuda {

static __global__ void queue_unusual_blocks(const __grid_constant__ Batch batch) {
  with_own_ticket(batch, queue_of(Phase::kEncode, false), [&](Ticket ticket) {
    if (!is_routine(batch, ticket)) batch.push(kUnusualQueue, ticket);
  });
}

// Unusual blocks are left over, unless they were done beside the predictor.
static __global__ void queue_routine_blocks(const __grid_constant__ Batch batch,
                                            const Prediction* predictions, RoutineTicket* tickets) {
  with_own_ticket(batch, queue_of(Phase::kEncode, false), [&](Ticket ticket) {
    if (!is_routine(batch, ticket)) {
      if (!has_routine_predictor(batch)) batch.push(kLeftOverQueue, ticket);
      return;
    }
    const Brick& brick = batch.bricks[ticket.brick];
    const Prediction* prediction = nullptr;
    if (has_predictions(batch, ticket.brick)) {
      const Prediction* own = predictions + prediction_index(batch, ticket);
      if (own->is_usable) prediction = own;
    }
    if (prediction == nullptr && may_predict(brick) &&
        (brick.learning.modes & kTransformModes) != 0)
      return batch.push(kLeftOverQueue, ticket);
    fill_ticket(batch, ticket, prediction,
                tickets[atomicAdd(&batch.counters->queues[kRoutineQueue].count, 1)]);
  });
}

}  // namespace cubelet::cuda
