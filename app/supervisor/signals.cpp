#include "app/supervisor/signals.hpp"

#include <algorithm>
#include <array>
#include <csignal>

namespace cubelet::app {
namespace {

constexpr std::array kStopSignals = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGPIPE,
                                     SIGALRM, SIGXCPU, SIGUSR1, SIGUSR2};

volatile std::sig_atomic_t noted_signal = 0;

void note_signal(int signal_number) { noted_signal = signal_number; }

// Without SA_RESTART, so that a signal ends any wait.
void replace_handlers(void (*from)(int), void (*to)(int)) {
  for (const int number : kStopSignals) {
    struct sigaction action {};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler != from) continue;
    action.sa_handler = to;
    action.sa_flags = 0;
    sigaction(number, &action, nullptr);
  }
}

}  // namespace

StopSignals::StopSignals() { replace_handlers(SIG_DFL, note_signal); }

bool StopSignals::includes(int signal_number) {
  return std::ranges::count(kStopSignals, signal_number) > 0;
}

void StopSignals::check() {
  if (noted_signal != 0) throw Stopped{noted_signal};
}

void StopSignals::release() { replace_handlers(note_signal, SIG_DFL); }

}  // namespace cubelet::app
