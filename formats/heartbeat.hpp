// Lets a watchdog tell slow work from a call into libhdf5 that never returns.
#pragma once

#include <atomic>

namespace cubelet::formats {

// Set between calls into libhdf5. The watchdog clears it.
inline std::atomic<bool> heartbeat = false;

}  // namespace cubelet::formats
