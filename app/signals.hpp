// What happens when the program is stopped from outside, or by a file that libhdf5 cannot bear.
#pragma once

#include <string>

namespace cubelet::app {

// A signal that ends the program first removes the unfinished output.
void handle_signals();

// libhdf5 can crash or spin on a damaged file, and only a seal rules that out. While this lives,
// a crash ends the program with exit status 1 and a message that names the file.
class CrashNotice {
 public:
  explicit CrashNotice(const std::string& path);
  CrashNotice(const CrashNotice&) = delete;
  CrashNotice& operator=(const CrashNotice&) = delete;
  ~CrashNotice();

 private:
  std::string message_;
};

// From now on, seconds of work without any progress count as a crash.
void watch_for_stalls();
void note_progress();

}  // namespace cubelet::app
