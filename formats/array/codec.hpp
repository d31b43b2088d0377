// The C API's context and statuses, in C++ terms.
#pragma once

#include <exception>
#include <memory>
#include <mutex>
#include <string>

#include "api/cubelet.h"

namespace cubelet::formats {

class Codec {
 public:
  Codec(const std::string& device, int threads, uint64_t memory_bytes);
  [[nodiscard]] cubelet_context* context() const { return context_.get(); }

  // Throws Failure with the library's message and the remedy.
  static void check(cubelet_status status);

 private:
  std::unique_ptr<cubelet_context, void (*)(cubelet_context*)> context_{nullptr, cubelet_close};
};

// Carries the first exception of any callback across the C API.
class CallbackGuard {
 public:
  template <class Action>
  int run(Action&& action) noexcept {
    try {
      action();
      return 0;
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!thrown_) thrown_ = std::current_exception();
      return 1;
    }
  }

  void check(cubelet_status status) const {
    if (thrown_) std::rethrow_exception(thrown_);
    Codec::check(status);
  }

 private:
  std::mutex mutex_;
  std::exception_ptr thrown_;
};

}  // namespace cubelet::formats
