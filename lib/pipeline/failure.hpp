// Failures as the C API reports them.
#pragma once

#include "api/cubelet.h"
#include "core/error.hpp"

namespace cubelet::pipeline {

class Failure : public std::runtime_error {
 public:
  Failure(cubelet_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  [[nodiscard]] cubelet_status status() const { return status_; }

 private:
  cubelet_status status_;
};

inline cubelet_status status_of(Fault fault) {
  switch (fault) {
    case Fault::kInvalidArgument:
      return CUBELET_INVALID_ARGUMENT;
    case Fault::kDamaged:
      return CUBELET_DAMAGED;
    case Fault::kNewerFormat:
      return CUBELET_NEWER_FORMAT;
    case Fault::kNoDevice:
      return CUBELET_NO_DEVICE;
    case Fault::kDeviceMemory:
      return CUBELET_OUT_OF_MEMORY;
    default:
      break;
  }
  return CUBELET_FAILED;
}

inline void check_callback(int result, const char* name) {
  if (result != 0) {
    throw Failure(CUBELET_STOPPED, std::string("stopped by the ") + name + " callback");
  }
}

// Runs `action`, and returns false if the GPU lacked the memory for it and `forgive` is set.
template <class Action>
bool fits_device(bool forgive, const Action& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    if (!forgive || error.fault() != Fault::kDeviceMemory) throw;
    return false;
  }
}

}  // namespace cubelet::pipeline
