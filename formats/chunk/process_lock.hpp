// One lock for the short sections in which chunks' shared state is touched.
#pragma once

#include <pthread.h>

#include <mutex>

namespace cubelet {

// A fork waits for it, so that the child finds it free and the state whole.
inline std::unique_lock<std::mutex> process_lock() {
  static std::mutex mutex;
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  return std::unique_lock(mutex);
}

}  // namespace cubelet
