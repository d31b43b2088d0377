#include "app/signals.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "formats/io/pending_file.hpp"
#include "formats/io/watch.hpp"

namespace cubelet::app {
namespace {

constexpr const char* kStateVariable = "CUBELET_AFTER_CRASH";
constexpr size_t kPartDigits = 20;

// Off the heap, which a crash may have spoilt. One is in use while the other is rewritten.
std::array<std::array<char, 512>, 2> variables;
std::atomic<char*> current_variable = nullptr;
std::atomic_flag restarting;

char** program_words = nullptr;
char** restart_environment = nullptr;  // its first entry is for the variable

void stop(int signal_number) {
  formats::PendingFile::remove_current();
  std::signal(signal_number, SIG_DFL);
  std::raise(signal_number);
}

void crash(int signal_number) {
  if (char* variable = current_variable; variable != nullptr && restart_environment != nullptr) {
    while (restarting.test_and_set()) pause();  // another thread has crashed too
    formats::PendingFile::remove_current();
    char* end = variable + std::strlen(variable);
    *std::to_chars(end, end + kPartDigits, formats::part_at_risk.load()).ptr = 0;
    restart_environment[0] = variable;
    execve("/proc/self/exe", program_words, restart_environment);
  }
  stop(signal_number);
}

// Leaves alone what the caller ignores, as nohup does, and what a sanitizer handles.
void handle(int signal_number, void (*handler)(int)) {
  struct sigaction action {};
  if (sigaction(signal_number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | SA_ONSTACK | SA_NODEFER;  // a blocked signal would outlast exec
  sigaction(signal_number, &action, nullptr);
}

// In pages of its own, which last as long as the process. Null if there are none to be had.
char** copy_environment() {
  size_t count = 0;
  while (environ[count] != nullptr) ++count;
  void* pages = mmap(nullptr, (count + 2) * sizeof(char*), PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  auto** entries = static_cast<char**>(pages);
  std::remove_copy_if(environ, environ + count, entries + 1,
                      [](std::string_view entry) { return entry.starts_with(kStateVariable); });
  return entries;
}

}  // namespace

void handle_signals(char** argv) {
  program_words = argv;
  restart_environment = copy_environment();
  for (const int number :
       {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGALRM, SIGXCPU, SIGUSR1, SIGUSR2}) {
    handle(number, stop);
  }
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) handle(number, crash);
  handle(SIGXFSZ, SIG_IGN);  // the write then fails, and is reported
}

// The process's number keeps the state from reaching any other process.
void restart_on_crash(const std::string& state) {
  auto& spare = variables.at(current_variable == variables[0].data() ? 1 : 0);
  std::snprintf(spare.data(), spare.size() - kPartDigits, "%s=%d %s ", kStateVariable, getpid(),
                state.c_str());
  current_variable = spare.data();
}

std::optional<std::string> state_before_crash() {
  const char* value = std::getenv(kStateVariable);
  const std::string mark = fmt::format("{} ", getpid());
  if (value == nullptr || !std::string_view(value).starts_with(mark)) return std::nullopt;
  return value + mark.size();
}

}  // namespace cubelet::app
