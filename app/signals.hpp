// What happens when the program is stopped from outside, or by a file that libhdf5 cannot bear.
#pragma once

#include <optional>
#include <string>

namespace cubelet::app {

// A signal that ends the program first removes the unfinished output.
void handle_signals(char** argv);

// From now on, a crash starts the program anew with the same words, and hands it `state`, a space,
// and the `part_at_risk`.
void restart_on_crash(const std::string& state);

// What was handed over, if this run follows a crash.
std::optional<std::string> state_before_crash();

}  // namespace cubelet::app
