// libhdf5 can crash or spin on a damaged file. This turns a spin into a crash, and notes what was
// being read, so that the program's signal handler has one case to deal with.
#pragma once

#include <atomic>
#include <cstdint>

namespace cubelet::formats {

// Stands for the part of an input that is being salvaged, or is 0.
inline std::atomic<uint64_t> part_at_risk = 0;

// Lives around calls that read a file's structure. SIGABRT is raised if its thread uses up the
// allowance of processor time before any Watch of that thread begins or ends. The thread also gets
// a stack for signal handlers, since a cycle in a damaged index can overflow its own.
class Watch {
 public:
  Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  // Adds to the allowance what a sound file of this size could need, or less if it is damaged.
  static void allow_for(uint64_t file_bytes, bool damaged);
  // Nothing is timed until the next `allow_for`.
  static void clear_allowance();
};

}  // namespace cubelet::formats
