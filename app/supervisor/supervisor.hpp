// Has a worker process do a list of jobs, and starts another if it crashes or stalls.
#pragma once

#include "app/supervisor/worker_process.hpp"

namespace cubelet::app {

// Hears of one job at a time, in the order of the list, however the work overlaps.
struct Listener {
  std::function<void(const FileJob&, double fraction)> progress = [](const FileJob&, double) {};
  std::function<void(const FileJob&, const std::string&)> warn = [](const FileJob&,
                                                                    const std::string&) {};
  // Each warning has been heard once, and is listed here again.
  std::function<void(const FileJob&, FileResult&, const std::vector<std::string>& warnings)> finish;
};

// The calling process must have one thread, and must not have used a GPU. No part file is left
// behind, even if a signal comes: Stopped is then thrown.
void supervise(const Assignment& assignment, std::vector<FileJob> jobs, const Listener& listener);

}  // namespace cubelet::app
