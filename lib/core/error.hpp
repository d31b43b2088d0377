// The one exception that the library throws on purpose.
#pragma once

#include <stdexcept>
#include <string>

namespace cubelet {

enum class Fault {
  kInvalidArgument,
  kDamaged,        // the bytes are not a whole, well-formed brick
  kNewerFormat,    // a whole brick, of a format version that this build does not know
  kNoDevice,       // the requested device is absent or unusable
  kDeviceMemory,   // the GPU ran out of memory
  kDeviceFailure,  // any other CUDA error
};

class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}
  [[nodiscard]] Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

}  // namespace cubelet
