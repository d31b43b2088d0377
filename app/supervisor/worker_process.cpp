#include "app/supervisor/worker_process.hpp"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "app/supervisor/message.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/watch.hpp"

namespace cubelet::app {
namespace {

constexpr size_t kMostOpenFiles = 64;
constexpr std::chrono::milliseconds kProgressEvery(100);

// A thread takes a few buffers for each chunk. glibc would give them back to the system each time,
// and faulting them in again takes a fifth as long as inflating does. Threads share their heaps,
// or each would keep the most that it ever had.
void keep_freed_buffers([[maybe_unused]] uint64_t memory_bytes) {
#ifdef __GLIBC__
  const auto size = static_cast<int>(std::min<uint64_t>(memory_bytes / 32, 32 << 20));
  mallopt(M_MMAP_THRESHOLD, size);
  mallopt(M_TRIM_THRESHOLD, size);
  mallopt(M_ARENA_MAX, 4);
#endif
}

class WorkerProcess {
 public:
  WorkerProcess(const Assignment& assignment, const std::vector<FileJob>& jobs,
                const std::vector<size_t>& chosen, int pipe)
      : assignment_(assignment),
        jobs_(jobs),
        chosen_(chosen),
        pipe_(pipe),
        budget_(assignment.resources) {
    for (const size_t index : chosen) workload_.expect(jobs[index]);
  }

  void run() {
    std::vector<std::jthread> others;
    try {
      while (others.size() + 1 < files_at_once()) others.emplace_back([this] { take_jobs(); });
    } catch (const std::system_error&) {
      // The system allows no more threads, so the work goes to those that there are.
    }
    take_jobs();
  }

 private:
  // More than the budget admits, since some are being opened and some wait for the disk.
  [[nodiscard]] size_t files_at_once() const {
    const auto threads = static_cast<size_t>(assignment_.resources.threads);
    if (threads == 1 || !h5::may_open_files_at_once()) return 1;
    return std::min({2 * threads, kMostOpenFiles, chosen_.size()});
  }

  void take_jobs() {
    for (size_t place = next_++; place < chosen_.size(); place = next_++) {
      const size_t index = chosen_[place];
      send({Message::Kind::kStarted, index});
      send({.kind = Message::Kind::kFinished, .job = index, .result = do_job(index)});
      Watch::clear_allowance();
    }
  }

  FileResult do_job(size_t index) {
    Task task{jobs_[index],
              observer_for(index),
              budget_,
              workload_,
              [this]() -> const Codec& { return codec(); },
              [this, index] {
                send({Message::Kind::kClaimsOutput, index});
              },
              {{{}, name_job(jobs_[index])}, {}}};
    try {
      if (!task.job.problem.empty()) throw Failure("{}", task.job.problem);
      assignment_.action(task);
    } catch (const std::bad_alloc&) {
      task.result.errors.emplace_back("out of memory; try a smaller --memory, or fewer --threads");
    } catch (const Error& error) {
      task.result.errors.push_back(with_remedy(error));
    } catch (const std::exception& error) {
      task.result.errors.emplace_back(error.what());
    }
    return std::move(task.result);
  }

  Observer observer_for(size_t index) {
    using Clock = std::chrono::steady_clock;
    const auto warn = [this, index](const std::string& text) {
      send({.kind = Message::Kind::kWarning, .job = index, .text = text});
    };
    const auto progress = [this, index, last = std::make_shared<Clock::time_point>()](double done) {
      if (Clock::now() - *last < kProgressEvery) return;
      *last = Clock::now();
      send({Message::Kind::kProgress, index, done});
    };
    return {warn, progress};
  }

  const Codec& codec() {
    const std::lock_guard lock(codec_mutex_);
    try {
      if (!codec_) codec_.emplace(assignment_.open_codec());
    } catch (const Error& error) {
      send({.kind = Message::Kind::kFatal, .text = with_remedy(error)});
      _exit(1);
    }
    return *codec_;
  }

  void send(const Message& message) {
    const Bytes bytes = message.frame().bytes();
    const std::lock_guard lock(pipe_mutex_);
    for (size_t sent = 0; sent < bytes.size();) {
      const ssize_t done = write(pipe_, &bytes[sent], bytes.size() - sent);
      if (done < 0 && errno != EINTR) _exit(1);  // the supervisor is gone
      sent += std::max<ssize_t>(done, 0);
    }
  }

  const Assignment& assignment_;
  const std::vector<FileJob>& jobs_;
  const std::vector<size_t>& chosen_;
  int pipe_;
  Budget budget_;
  Workload workload_;
  std::atomic<size_t> next_ = 0;
  std::mutex pipe_mutex_;
  std::mutex codec_mutex_;
  std::optional<Codec> codec_;
};

}  // namespace

void do_jobs(const Assignment& assignment, const std::vector<FileJob>& jobs,
             const std::vector<size_t>& chosen, int pipe) {
  // Each of the driver's 8 queues to a GPU takes 10 to 20 ms to open, and 4 keep it as busy.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "4", /*replace=*/0);
  keep_freed_buffers(assignment.resources.memory_bytes);
  WorkerProcess worker(assignment, jobs, chosen, pipe);
  worker.run();
#ifdef CUBELET_SANITIZED
  std::exit(0);  // which looks for leaks
#else
  _exit(0);  // the system frees a GPU's memory at once, where CUDA would go piece by piece
#endif
}

}  // namespace cubelet::app
