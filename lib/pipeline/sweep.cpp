#include "pipeline/sweep.hpp"

#include <deque>

namespace cubelet::pipeline {
namespace {

class Scheduler {
 public:
  explicit Scheduler(const Sweep& sweep) : sweep_(sweep) {}

  void work(Worker& worker) {
    std::unique_lock lock(mutex_);
    while (!failure_ && admit()) {
      Flight* flight = startable();
      if (flight == nullptr) {
        changed_.wait(lock);
        continue;
      }
      const uint64_t task = flight->started++;
      ++running_[flight->stage];
      lock.unlock();
      sweep_.stages[flight->stage].run(worker, flight->slab, task);
      lock.lock();
      --running_[flight->stage];
      ++flight->ended;
      settle(*flight);
      changed_.notify_all();
      if (sweep_.outbox != nullptr) send_results(lock);
    }
  }

  template <class Action>
  void guard(const Action& action) {
    try {
      action();
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
      changed_.notify_all();
    }
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  static constexpr int kEnded = 2;

  struct Flight {
    uint64_t slab = 0;
    int stage = -1;
    uint64_t task_count = 0;
    uint64_t started = 0;
    uint64_t ended = 0;
  };

  // Other threads may go on meanwhile, with the slot that the last task has freed.
  void send_results(std::unique_lock<std::mutex>& lock) {
    for (bool has_sent = true; has_sent && !failure_; changed_.notify_all()) {
      ++sending_;
      lock.unlock();
      has_sent = sweep_.outbox->send_one();
      lock.lock();
      --sending_;
    }
  }

  // Moves a slab on to the next stage that has tasks left.
  void settle(Flight& flight) const {
    while (flight.ended == flight.task_count && ++flight.stage < kEnded) {
      const SweepStage& stage = sweep_.stages[flight.stage];
      flight.task_count = stage.run ? stage.task_count(flight.slab) : 0;
      flight.started = flight.ended = 0;
    }
  }

  // Replaces the slabs that have ended. False when none is left.
  bool admit() {
    for (;;) {
      while (!flights_.empty() && flights_.front().stage == kEnded) flights_.pop_front();
      if (flights_.size() == sweep_.slots || next_slab_ == sweep_.slab_count) break;
      settle(flights_.emplace_back(Flight{next_slab_++}));
    }
    return !flights_.empty();
  }

  Flight* startable() {
    const bool is_busy = running_[0] + running_[1] + sending_ > 0;
    if (is_busy && sweep_.outbox != nullptr && sweep_.outbox->is_full()) return nullptr;
    for (Flight& flight : flights_) {
      if (flight.started < flight.task_count &&
          running_[flight.stage] < sweep_.stages[flight.stage].max_running) {
        return &flight;
      }
    }
    return nullptr;
  }

  const Sweep& sweep_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Flight> flights_;
  uint64_t next_slab_ = 0;
  std::array<int, 2> running_{};
  int sending_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

void run_sweep(Job& job, Backend& backend, Worker& lead, int thread_count, const Sweep& sweep) {
  // A stream such as cudaStreamPerThread means another on any other thread.
  if (job.has_stream() && backend.device().is_gpu()) thread_count = 1;
  Scheduler scheduler(sweep);
  const auto help = [&] {
    std::optional<Worker> worker;
    if (fits_device(true, [&] { worker.emplace(job, backend); })) {
      scheduler.work(*worker);
    } else {
      job.note(Job::Setback::kSlowed, "the GPU ran short of memory, so it took fewer batches");
    }
  };
  job.context().pool().run(
      thread_count - 1, [&] { scheduler.guard([&] { scheduler.work(lead); }); },
      [&] { scheduler.guard(help); });
  scheduler.rethrow();
}

void run_tasks(Job& job, Backend& backend, int thread_count, uint64_t task_count,
               const std::function<void(Worker&, uint64_t)>& run) {
  if (task_count == 0) return;
  Sweep sweep;
  sweep.stages[0] = {[&](uint64_t) { return task_count; },
                     [&](Worker& worker, uint64_t, uint64_t task) { run(worker, task); }};
  Worker lead(job, backend);
  run_sweep(job, backend, lead, static_cast<int>(std::min<uint64_t>(thread_count, task_count)),
            sweep);
}

}  // namespace cubelet::pipeline
