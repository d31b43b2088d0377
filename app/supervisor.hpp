// Has a worker process do a list of jobs, and starts another if it crashes or stalls.
#pragma once

#include "app/worker_process.hpp"

namespace cubelet::app {

// Hears of one job at a time, in the order of the list, however the work overlaps.
struct Listener {
  std::function<void(const Job&, double fraction)> progress = [](const Job&, double) {};
  std::function<void(const Job&, const std::string&)> warn = [](const Job&, const std::string&) {};
  // Each warning has been heard once, and is listed here again.
  std::function<void(const Job&, FileResult&, const std::vector<std::string>& warnings)> finish;
};

// The calling process must have one thread, and must not have used a GPU. No part file is left
// behind, even if a signal comes: Stopped is then thrown.
void supervise(const Assignment& assignment, std::vector<Job> jobs, const Listener& listener);

}  // namespace cubelet::app
