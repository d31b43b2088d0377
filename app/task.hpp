// A command's work on one file, as it runs in a worker process.
#pragma once

#include <functional>

#include "app/budget.hpp"
#include "app/console.hpp"
#include "app/inputs.hpp"

namespace cubelet::app {

// What a command makes of one file, as it goes.
struct FileResult {
  Report report;
  std::vector<std::string> errors;  // found without stopping; any of them fails the file
  bool skipped = false;
  uint64_t input_bytes = 0;
  uint64_t output_bytes = 0;
};

// Several run at once, each on a thread of its own.
struct Task {
  const Job& job;
  formats::Observer observer;
  Budget& budget;
  // One for the whole worker, opened on first use. If that fails, the batch ends.
  std::function<const Codec&()> codec;
  // Comes before the output gets its name, so that another try may replace it.
  std::function<void()> claim_output;
  FileResult result;
};

using FileAction = std::function<void(Task&)>;

}  // namespace cubelet::app
