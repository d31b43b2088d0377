// Runs a command over its inputs. A bad file is reported, and the rest go on.
#pragma once

#include "app/task.hpp"

namespace cubelet::app {

// Returns the exit status. With --json, prints one line for each job, whatever comes of it.
// `action` runs in another process, for several jobs at once.
int run_batch(const Arguments& arguments, const JobList& list, const FileAction& action);

// --skip-existing and --shard
OptionGroup batch_options();
Option shard_option();

}  // namespace cubelet::app
