#include "formats/io/watch.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <optional>

#include "formats/io/buffer.hpp"

namespace cubelet::formats {
namespace {

constexpr uint64_t kTicksPerSecond = 4;
constexpr uint64_t kSoundSeconds = 5;
constexpr uint64_t kDamagedSeconds = 1;
constexpr uint64_t kBytesPerSecond = 1 << 20;  // one call may walk an index that fills the file
constexpr uint64_t kMostSeconds = 300;
constexpr size_t kStackBytes = 64 << 10;

std::atomic<uint64_t> allowed_ticks = 0;
thread_local std::atomic<int> depth = 0;
thread_local std::atomic<uint64_t> ticks = 0;

void tick(int) {
  const uint64_t allowed = allowed_ticks;
  if (depth > 0 && allowed > 0 && ++ticks > allowed) std::raise(SIGABRT);
}

// Ticks with its thread's processor time, so that waiting for a slow disk never counts.
class ThreadClock {
 public:
  ThreadClock() {
    struct sigaction action {};
    action.sa_handler = tick;
    action.sa_flags = SA_RESTART | SA_NODEFER;  // a blocked signal would outlast exec
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGVTALRM;
    event._sigev_un._tid = gettid();
    timer_t timer{};
    if (sigaction(SIGVTALRM, &action, nullptr) != 0 ||
        timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0) {
      return;
    }
    timer_ = timer;
    constexpr timespec kTick{0, 1'000'000'000 / kTicksPerSecond};
    const itimerspec period{kTick, kTick};
    timer_settime(timer, 0, &period, nullptr);
  }
  ThreadClock(const ThreadClock&) = delete;
  ThreadClock& operator=(const ThreadClock&) = delete;
  ~ThreadClock() {
    if (timer_) timer_delete(*timer_);
  }

 private:
  std::optional<timer_t> timer_;
};

// Leaves alone the stack that a sanitizer gives each thread.
class SignalStack {
 public:
  SignalStack() {
    stack_t stack{};
    if (sigaltstack(nullptr, &stack) != 0 || (stack.ss_flags & SS_DISABLE) == 0) return;
    stack = {memory_.take(kStackBytes).data(), 0, kStackBytes};
    sigaltstack(&stack, nullptr);
  }
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;
  ~SignalStack() {
    const stack_t none{nullptr, SS_DISABLE, 0};
    if (memory_.data() != nullptr) sigaltstack(&none, nullptr);
  }

 private:
  Buffer memory_;
};

}  // namespace

Watch::Watch() {
  thread_local const ThreadClock clock;
  thread_local const SignalStack stack;
  ticks = 0;
  ++depth;
}

Watch::~Watch() {
  --depth;
  ticks = 0;
}

void Watch::allow_for(uint64_t file_bytes, bool damaged) {
  const uint64_t least = damaged ? kDamagedSeconds : kSoundSeconds;
  allowed_ticks += kTicksPerSecond * std::min(least + file_bytes / kBytesPerSecond, kMostSeconds);
}

void Watch::clear_allowance() { allowed_ticks = 0; }

}  // namespace cubelet::formats
