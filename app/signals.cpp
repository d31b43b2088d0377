#include "app/signals.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <ctime>

#include "formats/heartbeat.hpp"
#include "formats/pending_file.hpp"

namespace cubelet::app {
namespace {

constexpr time_t kStallSeconds = 5;  // of the main thread's processor time

constexpr const char* kStateVariable = "CUBELET_AFTER_CRASH";

char** program_words = nullptr;
std::atomic<char**> restart_environment = nullptr;

void stop(int signal_number) {
  formats::PendingFile::remove_current();
  std::signal(signal_number, SIG_DFL);
  std::raise(signal_number);
}

void crash(int signal_number) {
  if (char** environment = restart_environment) {
    formats::PendingFile::remove_current();
    execve("/proc/self/exe", program_words, environment);
  }
  stop(signal_number);
}

void check_progress(int signal_number) {
  if (!formats::heartbeat.exchange(false) && restart_environment != nullptr) crash(signal_number);
}

// Leaves alone what the caller ignores, as nohup does, and what a sanitizer handles.
void handle(int signal_number, void (*handler)(int)) {
  struct sigaction action {};
  if (sigaction(signal_number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | SA_ONSTACK | SA_NODEFER;  // a blocked signal would outlast exec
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

void handle_signals(char** argv) {
  program_words = argv;
  reserve_signal_stack();
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXCPU, SIGUSR1, SIGUSR2}) {
    handle(number, stop);
  }
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGABRT}) handle(number, crash);
  handle(SIGXFSZ, SIG_IGN);  // the write then fails, and is reported
}

// The process's number keeps the state from reaching any other process.
CrashGuard::CrashGuard(const std::string& state)
    : variable_(fmt::format("{}={} {}", kStateVariable, getpid(), state)),
      environment_{variable_.data()} {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with(kStateVariable)) environment_.push_back(*entry);
  }
  environment_.push_back(nullptr);
  formats::heartbeat = true;
  restart_environment = environment_.data();
}

CrashGuard::~CrashGuard() { restart_environment = nullptr; }

std::optional<std::string> state_before_crash() {
  const char* value = std::getenv(kStateVariable);
  const std::string mark = fmt::format("{} ", getpid());
  if (value == nullptr || !std::string_view(value).starts_with(mark)) return std::nullopt;
  return value + mark.size();
}

void watch_for_stalls() {
  handle(SIGVTALRM, check_progress);
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGVTALRM;
  timer_t timer{};
  const itimerspec period{{kStallSeconds, 0}, {kStallSeconds, 0}};
  if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0) {
    timer_settime(timer, 0, &period, nullptr);
  }
}

}  // namespace cubelet::app
