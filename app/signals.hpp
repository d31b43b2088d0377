// What happens when the program is stopped from outside, or by a file that libhdf5 cannot bear.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace cubelet::app {

// A signal that ends the program first removes the unfinished output.
void handle_signals(char** argv);

// libhdf5 can crash or spin on a damaged file, and only a seal rules that out. While this lives,
// a crash starts the program anew with the same words, and `state` is handed to it.
class CrashGuard {
 public:
  explicit CrashGuard(const std::string& state);
  CrashGuard(const CrashGuard&) = delete;
  CrashGuard& operator=(const CrashGuard&) = delete;
  ~CrashGuard();

 private:
  std::string variable_;
  std::vector<char*> environment_;
};

// What the guard was given, if this run follows a crash.
std::optional<std::string> state_before_crash();

// From now on, 5 to 10 seconds of work without a heartbeat count as a crash.
void watch_for_stalls();

}  // namespace cubelet::app
