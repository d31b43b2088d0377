// Shares a thread with a program that may have a CUDA context of its own.
#pragma once

#include <new>

namespace cubelet::cuda {

// Without the driver there is no device memory, and asking the runtime would load it.
bool is_driver_loaded();

// Makes a device current on this thread, and then puts back the context that was, if any.
class OnDevice {
 public:
  explicit OnDevice(int index);
  // For freeing memory, which on a thread with no context would start device 0.
  OnDevice(int index, std::nothrow_t /*tag*/) noexcept;
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice();

 private:
  void* previous_;
};

}  // namespace cubelet::cuda
