#include "app/supervisor/stall_detector.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <span>

#include "formats/io/process.hpp"

namespace cubelet::app {

// New pages hold zeros, which is an empty board.
StallDetector::StallDetector() {
  void* pages =
      mmap(nullptr, sizeof(WatchBoard), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  board_.reset(static_cast<WatchBoard*>(pages),
               [](WatchBoard* board) { munmap(board, sizeof *board); });
}

bool StallDetector::has_stalled(pid_t process) {
  if (std::chrono::steady_clock::now() - last_look_ < kPeriod) return false;
  last_look_ = std::chrono::steady_clock::now();
  const std::span slots(board_->slots.data(),
                        std::min<size_t>(board_->slot_count, board_->slots.size()));
  // The codec's threads open no file, and may be working on any.
  uint64_t longest = 0;
  for (const auto& slot : slots) longest = std::max<uint64_t>(longest, slot.allowed_seconds);
  for (size_t i = 0; i < slots.size(); ++i) {
    const uint64_t changes = slots[i].changes;
    const uint64_t own = slots[i].allowed_seconds;
    if (slots[i].depth == 0 || longest == 0) continue;
    const auto seconds = thread_seconds(process, slots[i].thread);
    if (!seconds) continue;
    Sighting& first = sightings_[i];
    if (first.changes != changes) first = {changes, *seconds};
    if (*seconds - first.seconds > static_cast<double>(own > 0 ? own : longest)) return true;
  }
  return false;
}

}  // namespace cubelet::app
