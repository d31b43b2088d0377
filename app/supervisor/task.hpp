// A command's work on one file, as it runs in a worker process.
#pragma once

#include <functional>

#include "app/archive/proof.hpp"
#include "app/cli/console.hpp"
#include "app/cli/inputs.hpp"
#include "app/jobs/budget.hpp"
#include "app/supervisor/workload.hpp"

namespace cubelet::app {

// What a command makes of one file, as it goes.
struct FileResult {
  Report report;
  std::vector<std::string> errors;  // found without stopping; any of them fails the file
  bool skipped = false;
  uint64_t input_bytes = 0;
  uint64_t output_bytes = 0;
  uint64_t lower_rank_bytes = 0;  // of the values that were left out for their rank
  // For a policy: whether the input has datasets, whether they were seen, and what matched them.
  bool has_arrays = false;
  bool opened = false;
  std::vector<uint64_t> matched_entries{};
  // For --remove.
  std::vector<FileLink> links{};
  std::optional<Proof> proof{};
  bool removed = false;  // which the supervisor sets

  static auto parts(auto& self) {
    return std::tie(self.report.lines, self.errors, self.skipped, self.input_bytes,
                    self.output_bytes, self.lower_rank_bytes, self.has_arrays, self.opened,
                    self.matched_entries, self.links, self.proof);
  }
};

// Several run at once, each on a thread of its own.
struct Task {
  // Waits for room in the budget, and lets the codec know how much the batch will ask of it.
  void admit(const Container& input) {
    codec().expect_batch(workload.learn(job, input.entries()));
    share = budget.admit(input);
  }

  const FileJob& job;
  Observer observer;
  Budget& budget;
  Workload& workload;
  // One for the whole worker, opened on first use. If that fails, the batch ends.
  std::function<const Codec&()> codec;
  // Comes before the output gets its name, so that another try may replace it.
  std::function<void()> claim_output;
  FileResult result;
  Budget::Share share{};
};

using FileAction = std::function<void(Task&)>;

}  // namespace cubelet::app
