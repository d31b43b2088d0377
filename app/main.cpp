#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "app/cli/console.hpp"
#include "app/commands/commands.hpp"
#include "app/supervisor/signals.hpp"
#include "formats/io/failure.hpp"

namespace {

// An output that took the number of a closed stream would have messages written into it.
void hold_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

}  // namespace

int main(int argc, char** argv) {
  using namespace cubelet::app;
  hold_standard_streams();
  std::signal(SIGXFSZ, SIG_IGN);  // the write then fails, and is reported
  std::signal(SIGCHLD, SIG_DFL);  // if the caller ignores it, no worker can be waited for
  try {
    const int status = run_command_line({argv + 1, argv + argc});
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    print_message("cannot write to standard output");
  } catch (const Stopped& stop) {
    std::raise(stop.signal_number);
  } catch (const UsageError& error) {
    print_message(error.what());
    return 2;
  } catch (const cubelet::Error& error) {
    print_message(cubelet::with_remedy(error));
  } catch (const std::exception& error) {
    print_message(error.what());
  }
  return 1;
}
