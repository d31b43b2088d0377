// Runs a command over its inputs. A bad file is reported, and the rest go on.
#pragma once

#include <functional>

#include "app/console.hpp"
#include "app/inputs.hpp"

namespace cubelet::app {

// What a command makes of one file, as it goes.
struct FileResult {
  Report report;
  std::vector<std::string> errors;  // found without stopping; any of them fails the file
  uint64_t input_bytes = 0;
  uint64_t output_bytes = 0;
};

using FileAction = std::function<void(const Job&, const formats::Observer&, FileResult&)>;

// Returns the exit status. With --json, prints one line for each job, whatever comes of it.
int run_batch(const Arguments& arguments, const JobList& list, const FileAction& action);

// --skip-existing and --shard
OptionGroup batch_options();
Option shard_option();

}  // namespace cubelet::app
