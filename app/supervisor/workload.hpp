// How much work a batch will be for the codec, so that `auto` can choose a device for the whole.
#pragma once

#include <mutex>

#include "app/cli/inputs.hpp"

namespace cubelet::app {

// A file's size says little where it is compressed, by cubelet or by gzip. So the files that have
// been opened give the rate, and the sizes of all give the total. Safe from many threads.
class Workload {
 public:
  // Comes for each job, before any is opened.
  void expect(const FileJob& job);
  // The whole, as Codec::expect_batch takes it; 0 if it is one dataset.
  uint64_t learn(const FileJob& job, const std::vector<Entry>& datasets);

 private:
  std::mutex mutex_;
  uint64_t file_count_ = 0;
  double total_bytes_ = 0;
  double opened_bytes_ = 0;
  double opened_work_ = 0;
};

}  // namespace cubelet::app
