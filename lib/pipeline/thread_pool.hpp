// Threads that are kept between calls.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

namespace cubelet::pipeline {

class ThreadPool {
 public:
  ThreadPool() = default;
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  // Runs `lead` on this thread, and `help` on up to `helper_count` threads that are idle meanwhile.
  // `lead` must be able to finish alone: that is what lets calls overlap and nest. Neither throws.
  void run(int helper_count, const std::function<void()>& lead, const std::function<void()>& help);

 private:
  struct SharedTask {
    const std::function<void()>* help;
    int helpers_wanted;
    int running = 0;
  };

  void serve();

  std::mutex mutex_;
  std::condition_variable help_wanted_;
  std::condition_variable helper_left_;
  std::list<SharedTask> shared_tasks_;
  std::vector<std::thread> threads_;
  bool closing_ = false;
};

}  // namespace cubelet::pipeline
