// How thread blocks take the work items of a queue in turn.
//
// A column of many frames is a long job, and a card would stand half idle during the last ones. So
// those are a relay: they are served a frame at a time, each by whichever thread block is free.
#pragma once

#include <cuda/atomic>

#include "cuda/tile.cuh"

namespace cubelet::cuda {

// The calling thread block's way through a queue.
class Turns {
 public:
  CUBELET_DEVICE Turns(const Batch& batch, int queue, const Relay& relay)
      : batch_(batch), queue_(queue), relay_(relay) {}

  // By one thread. A frame waits for the turn before it, so in a relay only thread blocks that are
  // running have any.
  [[nodiscard]] CUBELET_DEVICE Turn take(bool is_first) const {
    Queue& queue = batch_.counters->queues[queue_];
    const auto blocks = static_cast<int>(gridDim.x);
    const int relayed = queue.count > blocks ? min(queue.count, relay_.column_count) : 0;
    const int whole = queue.count - relayed;
    const WorkItem* work_items = batch_.work_items_of(queue_);
    while (true) {
      const int ticket = is_first && relayed == 0
                             ? static_cast<int>(blockIdx.x)
                             : (relayed == 0 ? blocks : 0) + atomicAdd(&queue.next, 1);
      if (ticket < whole) return {work_items[ticket], -1, 0};
      if (ticket - whole >= relayed * relay_.frame_count) return {{-1, 0}, -1, 0};
      const int column = (ticket - whole) % relayed;
      const int frame = (ticket - whole) / relayed;
      const auto [brick, first] = work_items[whole + column];
      const BrickJob& job = batch_.jobs[brick];
      if (frame < job.frame_count - job.unwanted_frames)
        return {{brick, first + frame * job.column_count()}, column, frame};
    }
  }

 private:
  const Batch& batch_;
  int queue_;
  const Relay& relay_;
};

using FrameCounter = ::cuda::atomic_ref<int, ::cuda::thread_scope_device>;

// These two are by one thread, between barriers, for the turn in hand.
template <class Policy>
CUBELET_DEVICE void take_baton(SharedMemory<Policy>& shared, const Relay& relay) {
  const Turn& turn = shared.turn;
  if (turn.column < 0) return;
  Baton& baton = relay.batons[turn.column];
  while (FrameCounter(baton.frames_done).load(::cuda::memory_order_acquire) < turn.frame)
    __nanosleep(200);
  shared.shared_state.column_taps = baton.taps;
  shared.scratch[1] = relay.spares + turn.column * kRelayColumnBytes;
}

template <class Policy>
CUBELET_DEVICE void pass_baton(const SharedMemory<Policy>& shared, const Relay& relay) {
  const Turn& turn = shared.turn;
  if (turn.column < 0) return;
  Baton& baton = relay.batons[turn.column];
  baton.taps = shared.shared_state.column_taps;
  FrameCounter(baton.frames_done).store(turn.frame + 1, ::cuda::memory_order_release);
}

}  // namespace cubelet::cuda
