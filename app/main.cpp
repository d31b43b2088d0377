#include <cstdio>

#include "app/commands.hpp"
#include "app/console.hpp"
#include "app/signals.hpp"

int main(int argc, char** argv) {
  using namespace cubelet::app;
  handle_signals(argv);
  try {
    const int status = run_command_line({argv + 1, argv + argc});
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    print_message("cannot write to standard output");
  } catch (const UsageError& error) {
    print_message(error.what());
    return 2;
  } catch (const std::exception& error) {
    print_message(error.what());
  }
  return 1;
}
