#include "app/signals.hpp"

#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>

#include "app/console.hpp"
#include "formats/pending_file.hpp"

namespace cubelet::app {
namespace {

constexpr time_t kStallSeconds = 10;  // of processor time

std::atomic<const char*> crash_message = nullptr;
std::atomic<bool> progressed = false;

void stop(int signal_number) {
  formats::PendingFile::remove_current();
  std::signal(signal_number, SIG_DFL);
  std::raise(signal_number);
}

void crash(int signal_number) {
  const char* message = crash_message;
  if (message == nullptr) return stop(signal_number);
  formats::PendingFile::remove_current();
  [[maybe_unused]] const ssize_t ignored = write(STDERR_FILENO, message, std::strlen(message));
  _exit(1);
}

void check_progress(int signal_number) {
  if (!progressed.exchange(false) && crash_message != nullptr) crash(signal_number);
}

// Leaves alone what the caller ignores, as nohup does, and what a sanitizer handles.
void handle(int signal_number, void (*handler)(int)) {
  struct sigaction action {};
  if (sigaction(signal_number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | SA_ONSTACK;
  sigaction(signal_number, &action, nullptr);
}

// A cycle in a damaged index can overflow the stack, and the handler then needs another.
void reserve_signal_stack() {
  static char memory[1 << 16];
  stack_t stack{};
  if (sigaltstack(nullptr, &stack) != 0 || (stack.ss_flags & SS_DISABLE) == 0) return;
  stack = {memory, 0, sizeof memory};
  sigaltstack(&stack, nullptr);
}

}  // namespace

void handle_signals() {
  reserve_signal_stack();
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXCPU, SIGUSR1, SIGUSR2}) {
    handle(number, stop);
  }
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGABRT}) handle(number, crash);
  handle(SIGXFSZ, SIG_IGN);  // the write then fails, and is reported
}

CrashNotice::CrashNotice(const std::string& path)
    : message_("cubelet: " + printable(path) +
               ": the program crashed or stalled while reading this file, which is probably "
               "damaged; check it with h5dump\n") {
  note_progress();
  crash_message = message_.c_str();
}

CrashNotice::~CrashNotice() { crash_message = nullptr; }

void watch_for_stalls() {
  handle(SIGVTALRM, check_progress);
  const itimerval timer{{kStallSeconds / 2, 0}, {kStallSeconds / 2, 0}};
  setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

void note_progress() { progressed = true; }

}  // namespace cubelet::app
