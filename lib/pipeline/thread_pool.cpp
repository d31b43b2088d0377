#include "pipeline/thread_pool.hpp"

#include <algorithm>
#include <system_error>

namespace cubelet::pipeline {

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  help_wanted_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::run(int helper_count, const std::function<void()>& lead,
                     const std::function<void()>& help) {
  std::unique_lock lock(mutex_);
  try {
    while (std::ssize(threads_) < helper_count) threads_.emplace_back([this] { serve(); });
  } catch (const std::system_error&) {
    // The system allows no more threads, so the work goes to those that there are.
  }
  const auto task = shared_tasks_.insert(shared_tasks_.end(), {&help, helper_count});
  lock.unlock();
  if (helper_count > 0) help_wanted_.notify_all();
  lead();
  lock.lock();
  task->helpers_wanted = 0;
  helper_left_.wait(lock, [&] { return task->running == 0; });
  shared_tasks_.erase(task);
}

void ThreadPool::serve() {
  std::unique_lock lock(mutex_);
  while (!closing_) {
    const auto task = std::find_if(shared_tasks_.begin(), shared_tasks_.end(),
                                   [](const SharedTask& g) { return g.helpers_wanted > 0; });
    if (task == shared_tasks_.end()) {
      help_wanted_.wait(lock);
      continue;
    }
    --task->helpers_wanted;
    ++task->running;
    lock.unlock();
    (*task->help)();
    lock.lock();
    if (--task->running == 0) helper_left_.notify_all();
  }
}

}  // namespace cubelet::pipeline
