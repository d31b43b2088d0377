#include "app/supervisor/supervisor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <set>

#include "app/supervisor/message.hpp"
#include "app/supervisor/signals.hpp"
#include "app/supervisor/stall_detector.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/pending_file.hpp"

namespace cubelet::app {
namespace {

[[noreturn]] void fail_to_start() {
  throw Failure("cannot start a worker process: {}", system_message(errno));
}

// A forked process, and the pipe that it writes to. It ends when this goes, or when its parent
// dies.
class Child {
 public:
  explicit Child(const std::function<void(int pipe)>& run) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_to_start();
    descriptor_ = ends[0];
    closer_.emplace(ends[0]);
    const File write_end(ends[1]);
    std::fflush(nullptr);
    const pid_t parent = getpid();
    id_ = fork();
    if (id_ < 0) fail_to_start();
    if (id_ > 0) return;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) _exit(1);
    StopSignals::release();
    [&]() noexcept { run(ends[1]); }();
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    kill();
    wait();
  }

  [[nodiscard]] pid_t id() const { return id_; }
  void kill() const {
    if (!status_) ::kill(id_, SIGKILL);
  }
  int wait() {
    for (int status = 0; !status_;) {
      if (waitpid(id_, &status, 0) == id_ || errno != EINTR) status_ = status;
    }
    return *status_;
  }

  // Adds what comes within the time, or before a signal. False once the process has ended.
  bool receive(std::string& bytes, std::chrono::milliseconds timeout) const {
    pollfd wanted{descriptor_, POLLIN, 0};
    if (poll(&wanted, 1, static_cast<int>(timeout.count())) <= 0) return true;
    std::array<char, 1 << 16> buffer;
    const ssize_t size = read(descriptor_, buffer.data(), buffer.size());
    if (size > 0) bytes.append(buffer.data(), size);
    return size > 0 || (size < 0 && errno == EINTR);
  }

 private:
  pid_t id_ = 0;
  int descriptor_ = -1;
  std::optional<File> closer_;
  std::optional<int> status_;
};

class Supervisor {
 public:
  Supervisor(const Assignment& assignment, std::vector<FileJob> jobs, const Listener& listener)
      : assignment_(assignment), listener_(listener), jobs_(std::move(jobs)) {}

  void run() {
    while (head_ < jobs_.size()) {
      try {
        run_worker(next_jobs());
      } catch (...) {
        remove_parts();
        throw;
      }
    }
    StopSignals::check();
  }

 private:
  // Of a job that has begun, until it has been reported.
  struct Account {
    std::vector<std::string> warnings;
    size_t heard_count = 0;
    std::optional<FileResult> result;
  };

  // Any file in work, or an earlier one, may have caused a crash. So those go again one at a time.
  [[nodiscard]] std::vector<size_t> next_jobs() const {
    if (accounts_.contains(head_)) return {head_};
    std::vector<size_t> chosen;
    for (size_t i = head_; i < jobs_.size(); ++i) {
      if (!accounts_.contains(i)) chosen.push_back(i);
    }
    return chosen;
  }

  void run_worker(const std::vector<size_t>& chosen) {
    StallDetector detector;
    Child child([&](int pipe) {
      Watch::post_to(detector.board());
      do_jobs(assignment_, jobs_, chosen, pipe);
    });
    started_count_ = 0;
    const bool had_to_end_it = !listen(child, detector);
    if (had_to_end_it) child.kill();
    const int status = child.wait();
    const int signal_number = WIFSIGNALED(status) && !had_to_end_it ? WTERMSIG(status) : 0;
    if (StopSignals::includes(signal_number)) throw Stopped{signal_number};
    StopSignals::check();
    if (in_work_.empty()) {
      if (started_count_ > 0 && (WIFSIGNALED(status) || WEXITSTATUS(status) == 0)) return;
      throw Failure("the worker process failed: {}",
                    WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited with an error");
    }
    const size_t suspect = *in_work_.begin();
    remove_parts();
    if (started_count_ == 1) blame(suspect, detector.board().part_at_risk, signal_number);
  }

  // Returns false if the worker stalls or talks nonsense, and true when it has ended.
  bool listen(Child& child, StallDetector& detector) {
    std::string bytes;
    while (child.receive(bytes, StallDetector::kPeriod)) {
      StopSignals::check();
      ByteSpan rest = std::as_bytes(std::span(bytes));
      while (const std::optional<Frame> frame = Frame::take(rest)) {
        Message message;
        try {
          message = Message::of(*frame);
        } catch (const Error&) {
          return false;
        }
        if (!handle(message)) return false;
      }
      bytes.erase(0, bytes.size() - rest.size());
      if (detector.has_stalled(child.id())) return false;
    }
    return true;
  }

  bool handle(Message& message) {
    using Kind = Message::Kind;
    if (message.kind == Kind::kFatal) throw Failure("{}", message.text);
    const size_t index = message.job;
    if (message.kind == Kind::kStarted && index >= head_ && index < jobs_.size()) {
      in_work_.insert(index);
      ++started_count_;
    }
    if (!in_work_.contains(index)) return false;
    Account& account = accounts_[index];
    if (message.kind == Kind::kProgress && index == head_) {
      listener_.progress(jobs_[index], message.fraction);
    } else if (message.kind == Kind::kWarning) {
      if (std::ranges::count(account.warnings, message.text) == 0) {
        account.warnings.push_back(message.text);
      }
    } else if (message.kind == Kind::kClaimsOutput) {
      jobs_[index].owns_output = true;
    } else if (message.kind == Kind::kFinished) {
      account.result = std::move(message.result);
      in_work_.erase(index);
    }
    report();
    return true;
  }

  void blame(size_t index, uint64_t part, int signal_number) {
    FileJob& job = jobs_[index];
    job.crashes.push_back(part);
    if (job.crashes.size() < assignment_.max_crashes) return;
    accounts_[index].result = {
        {{}, name_job(job)},
        {signal_number == SIGKILL
             ? "the worker process was killed, perhaps for want of memory; try a smaller --memory"
             : "the program crashed or stalled on this file, which is probably damaged"}};
    report();
  }

  void report() {
    for (auto first = accounts_.find(head_); first != accounts_.end();
         first = accounts_.find(++head_)) {
      Account& account = first->second;
      for (; account.heard_count < account.warnings.size(); ++account.heard_count) {
        listener_.warn(jobs_[head_], account.warnings[account.heard_count]);
      }
      if (!account.result) return;
      StopSignals::check();
      listener_.finish(jobs_[head_], *account.result, account.warnings);
      accounts_.erase(first);
    }
  }

  // The worker may have begun jobs that it had no time to tell of.
  void remove_parts() {
    std::set<std::string> folders;
    const size_t end = accounts_.empty() ? head_ : accounts_.rbegin()->first;
    for (size_t i = head_; i < std::min(jobs_.size(), end + kMostUnheardJobs); ++i) {
      if (!jobs_[i].output.empty()) folders.insert(folder_of(jobs_[i].output));
    }
    for (const std::string& folder : folders) remove_dead_parts(folder);
    in_work_.clear();
  }

  static constexpr size_t kMostUnheardJobs = 4096;  // more than a pipe holds messages

  const Assignment& assignment_;
  const Listener& listener_;
  std::vector<FileJob> jobs_;
  size_t head_ = 0;  // the first job that has not been reported
  std::map<size_t, Account> accounts_;
  std::set<size_t> in_work_;
  size_t started_count_ = 0;  // by the present worker
  StopSignals signals_;
};

}  // namespace

void supervise(const Assignment& assignment, std::vector<FileJob> jobs, const Listener& listener) {
  Supervisor(assignment, std::move(jobs), listener).run();
}

}  // namespace cubelet::app
