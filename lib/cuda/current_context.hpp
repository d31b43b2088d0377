// Shares a thread with a program that may have a CUDA context of its own.
#pragma once

#include <new>

namespace cubelet::cuda {

// Without the driver there is no device memory, and asking the runtime would load it.
bool is_driver_loaded();

// Puts back the context that was current on this thread, or none if there was none.
class KeptContext {
 public:
  KeptContext() noexcept;
  KeptContext(const KeptContext&) = delete;
  KeptContext& operator=(const KeptContext&) = delete;
  ~KeptContext();

 private:
  void* previous_;
};

// Makes a device current on this thread for as long as it lives.
class OnDevice {
 public:
  explicit OnDevice(int index);
  // For freeing memory, which on a thread with no context would start device 0.
  OnDevice(int index, std::nothrow_t /*tag*/) noexcept;

 private:
  KeptContext kept_;
};

}  // namespace cubelet::cuda
