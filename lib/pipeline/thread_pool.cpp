#include "pipeline/thread_pool.hpp"

#include <algorithm>
#include <system_error>

namespace cubelet::pipeline {

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  seats_offered_.notify_all();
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
  const auto gang = gangs_.insert(gangs_.end(), {&help, helper_count});
  lock.unlock();
  if (helper_count > 0) seats_offered_.notify_all();
  lead();
  lock.lock();
  gang->free_seats = 0;
  helper_left_.wait(lock, [&] { return gang->running == 0; });
  gangs_.erase(gang);
}

void ThreadPool::serve() {
  std::unique_lock lock(mutex_);
  while (!closing_) {
    const auto gang =
        std::find_if(gangs_.begin(), gangs_.end(), [](const Gang& g) { return g.free_seats > 0; });
    if (gang == gangs_.end()) {
      seats_offered_.wait(lock);
      continue;
    }
    --gang->free_seats;
    ++gang->running;
    lock.unlock();
    (*gang->help)();
    lock.lock();
    if (--gang->running == 0) helper_left_.notify_all();
  }
}

}  // namespace cubelet::pipeline
