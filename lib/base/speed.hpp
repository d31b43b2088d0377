// How much size a caller gives up for time.
#pragma once

#include <cstdint>

namespace cubelet {

// The numbers are part of the C API, and of the filter's settings.
enum class Speed : uint8_t {
  kDefault,
  kFast,  // the wavelet alone, or the turbo coder where that is no larger
  kTurbo,
};

}  // namespace cubelet
