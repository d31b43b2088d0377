// The scheduler. Slabs pass through two stages, a few at a time, and any thread takes any task.
#pragma once

#include "pipeline/worker.hpp"

namespace cubelet::pipeline {

// Where the results of tasks wait, so that their slabs need not. Safe from many threads.
class Outbox {
 public:
  virtual ~Outbox() = default;

  // Passes on one result. False if none can go now, or if another thread is at it.
  virtual bool send_one() = 0;
  // While it is, tasks run one at a time, and none while a result is being sent.
  [[nodiscard]] virtual bool is_full() const = 0;
};

struct SweepStage {
  // Without these two the stage has no tasks.
  std::function<uint64_t(uint64_t slab)> task_count;
  std::function<void(Worker&, uint64_t slab, uint64_t task)> run;
  int max_running = INT32_MAX;
};

// A slab's second stage starts when its first has ended, and slab `i + slots` starts when slab `i`
// has ended. Of the tasks that may start, the oldest slab's go first, in order.
struct Sweep {
  uint64_t slab_count = 1;
  uint64_t slots = 1;
  std::array<SweepStage, 2> stages;
  Outbox* outbox = nullptr;
};

// Runs on `lead` and on up to `thread_count - 1` more workers. Throws the first failure.
void run_sweep(Job& job, Backend& backend, Worker& lead, int thread_count, const Sweep& sweep);

// Runs independent tasks.
void run_tasks(Job& job, Backend& backend, int thread_count, uint64_t task_count,
               const std::function<void(Worker&, uint64_t task)>& run);

}  // namespace cubelet::pipeline
