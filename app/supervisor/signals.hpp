// Signals that stop the program from outside.
#pragma once

namespace cubelet::app {

// Unwinds to main, which then dies of the signal.
struct Stopped {
  int signal_number;
};

// While this lives such a signal is only noted, so that there is time to clean up. Those that the
// caller ignores, as nohup does, stay ignored.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals() { release(); }

  static bool includes(int signal_number);
  // Throws Stopped if one has come.
  static void check();
  // Lets them end the process again.
  static void release();
};

}  // namespace cubelet::app
