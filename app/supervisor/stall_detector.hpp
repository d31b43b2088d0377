// Tells from outside that a process spins in libhdf5.
#pragma once

#include <chrono>
#include <map>
#include <memory>

#include "formats/io/watch.hpp"

namespace cubelet::app {

// Made before the process is forked, so that both have the board. Only processor time counts, so a
// slow disk is never taken for a stall.
class StallDetector {
 public:
  static constexpr std::chrono::milliseconds kPeriod{250};

  StallDetector();

  [[nodiscard]] WatchBoard& board() const { return *board_; }
  // To be called at least once a period.
  bool has_stalled(pid_t process);

 private:
  struct Sighting {
    uint64_t changes = 0;
    double seconds = 0;  // of the thread, when it was first seen at that count
  };

  std::shared_ptr<WatchBoard> board_;
  std::map<size_t, Sighting> sightings_;  // by slot
  std::chrono::steady_clock::time_point last_look_ = std::chrono::steady_clock::now();
};

}  // namespace cubelet::app
