// The process that opens files, and so may crash on one. It alone uses libhdf5 and the GPU.
#pragma once

#include "app/supervisor/task.hpp"

namespace cubelet::app {

struct Assignment {
  FileAction action;
  Resources resources;
  std::function<Codec()> open_codec;
  // A file fails after this many crashes. Each try is told of those before it.
  size_t max_crashes = 1;
};

// Does the jobs that `chosen` lists, several at once, writes Messages to `pipe`, and exits.
[[noreturn]] void do_jobs(const Assignment& assignment, const std::vector<FileJob>& jobs,
                          const std::vector<size_t>& chosen, int pipe);

}  // namespace cubelet::app
