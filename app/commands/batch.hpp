// Runs a command over its inputs. A bad file is reported, and the rest go on.
#pragma once

#include "app/cli/summary.hpp"

namespace cubelet::app {

// A job whose work has ended.
struct Finished {
  std::string input;
  FileResult result;
  std::vector<std::string> warnings{};
};

class FileBatch {
 public:
  // Both must outlive it.
  FileBatch(const Arguments& arguments, const FileJobs& list)
      : arguments_(arguments), list_(list), console_(arguments) {}

  // `action` runs in another process, for several jobs at once. `finish` gets each job in the order
  // of the list, and sees that it is reported.
  void run(const FileAction& action, const std::function<void(Finished)>& finish);
  // With --json, prints one line, whatever came of the job.
  void report(Finished& finished);
  void warn(const std::string& warning) { console_.complain("warning: " + warning); }
  // Prints the summary, and returns the exit status.
  int end();

 private:
  const Arguments& arguments_;
  const FileJobs& list_;
  Console console_;
  Summary summary_;
};

// All of that, for a command that has nothing to add.
int run_batch(const Arguments& arguments, const FileJobs& list, const FileAction& action);

Option shard_option();

}  // namespace cubelet::app
