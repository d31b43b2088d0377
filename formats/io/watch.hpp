// libhdf5 can crash or spin on a damaged file. A process notes here what it is reading, so that
// another one can end it, and knows what to leave out the next time.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdint>

namespace cubelet {

// Holds no pointer, so that it can lie in memory that both processes share.
struct WatchBoard {
  struct Slot {
    std::atomic<pid_t> thread;
    std::atomic<uint32_t> depth;            // how many Watches are alive
    std::atomic<uint64_t> changes;          // how often one has begun or ended
    std::atomic<uint64_t> allowed_seconds;  // for the files that this thread has opened
  };

  std::array<Slot, 8192> slots;
  std::atomic<uint32_t> slot_count;
  std::atomic<uint64_t> part_at_risk;  // stands for the part that is being salvaged, or is 0
};

// Lives around calls that read a file's structure. Its thread has stalled if it uses up the
// allowance of processor time before any Watch of that thread begins or ends.
class Watch {
 public:
  Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  // Comes before any other thread starts. Without a board, nothing is noted.
  static void post_to(WatchBoard& board);

  // Adds to this thread's allowance what a sound file of this size could need, or less if it is
  // damaged.
  static void allow_for(uint64_t file_bytes, bool damaged);
  static void clear_allowance();
  static void set_part_at_risk(uint64_t part);
};

}  // namespace cubelet
