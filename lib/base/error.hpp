// The exception that cubelet throws on purpose. Every other kind derives from it.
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
  kOutOfReach,     // no setting gives the requested ratio
  kStopped,        // a callback asked for the work to end
  kBadInput,       // an input cannot be read or used, or changed meanwhile
  kCannotWrite,    // the output cannot be written, which says nothing about the input
};

class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}
  [[nodiscard]] Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

inline void check_argument(bool condition, const char* complaint) {
  if (!condition) throw Error(Fault::kInvalidArgument, complaint);
}

}  // namespace cubelet
