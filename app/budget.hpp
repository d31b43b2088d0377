// Shares --threads and --memory among the files that are in work.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

#include "formats/transcode/input.hpp"

namespace cubelet::app {

struct Resources {
  int threads = 1;
  uint64_t memory_bytes = 0;
};

// The codec plans for each file as if it were alone, so outputs do not depend on the batch. Small
// files cannot use what it offers, and so several fit; a large one has everything to itself.
class Budget {
 public:
  // Gives back what was taken when it is reset or goes.
  using Share = std::shared_ptr<void>;

  explicit Budget(Resources whole) : whole_(whole), free_(whole) {}

  // Waits until there is room for the work on the file's largest dataset. First come, first served.
  [[nodiscard]] Share admit(const formats::Input& input);
  [[nodiscard]] Share admit(Resources need);

 private:
  Resources whole_;
  Resources free_;
  uint64_t next_ticket_ = 0;
  uint64_t now_serving_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace cubelet::app
