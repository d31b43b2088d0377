#include "formats/io/process.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>
#include <xxhash.h>

#include <array>
#include <chrono>
#include <cinttypes>
#include <climits>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <set>
#include <sstream>

#include "formats/io/paths.hpp"

namespace cubelet {
namespace {

std::string first_line(const std::string& path) {
  std::string line;
  std::ifstream file(path);
  std::getline(file, line, '\0');
  return line;
}

// From the third on, as proc_pid_stat(5) counts them. The second is a name, and may hold anything.
std::istringstream status_fields(pid_t process, pid_t thread) {
  const std::string text = first_line(fmt::format("/proc/{}/task/{}/stat", process, thread));
  return std::istringstream(text.substr(text.rfind(')') + 1));
}

using FileSet = std::set<std::pair<uint64_t, uint64_t>>;  // devices and inodes

void add_written_files(const std::filesystem::path& process, FileSet& files) {
  for (const std::string& path : names_in(process / "fd")) {
    // The link's own permissions say how the file was opened.
    if ((own_state_of(path).value_or(FileState{}).mode & S_IWUSR) == 0) continue;
    if (const auto file = state_of(path)) files.emplace(file->device, file->inode);
  }
  std::ifstream maps(process / "maps");
  for (std::string line; std::getline(maps, line);) {
    unsigned high = 0;
    unsigned low = 0;
    uint64_t inode = 0;
    if (std::sscanf(line.c_str(), "%*s %*cw%*cs %*s %x:%x %" SCNu64, &high, &low, &inode) == 3) {
      files.emplace(makedev(high, low), inode);
    }
  }
}

}  // namespace

bool is_open_for_writing(uint64_t device, uint64_t inode) {
  using Clock = std::chrono::steady_clock;
  static std::mutex mutex;
  static FileSet files;
  static Clock::time_point good_until;
  const std::lock_guard lock(mutex);
  if (Clock::now() >= good_until) {
    files.clear();
    for (const std::filesystem::path process : names_in("/proc")) {
      if (std::isdigit(process.filename().native()[0]) != 0) add_written_files(process, files);
    }
    good_until = Clock::now() + std::chrono::seconds(1);
  }
  return files.contains({device, inode});
}

uint32_t machine_tag() {
  static const uint32_t tag = [] {
    std::array<char, HOST_NAME_MAX + 1> host{};
    gethostname(host.data(), HOST_NAME_MAX);
    struct stat numbering {};
    stat("/proc/self/ns/pid", &numbering);
    const std::string text = fmt::format("{} {} {}", host.data(), numbering.st_ino,
                                         first_line("/proc/sys/kernel/random/boot_id"));
    return static_cast<uint32_t>(XXH3_64bits(text.data(), text.size()));
  }();
  return tag;
}

bool is_running(pid_t process) {
  if (kill(process, 0) != 0 && errno == ESRCH) return false;
  char state = 0;
  status_fields(process, process) >> state;
  return state != 'Z';
}

std::optional<bool> has_terminal(pid_t process) {
  std::string state;
  int64_t skipped = 0;
  int64_t terminal = 0;
  if (!(status_fields(process, process) >> state >> skipped >> skipped >> skipped >> terminal)) {
    return std::nullopt;
  }
  return terminal != 0;
}

std::optional<double> thread_seconds(pid_t process, pid_t thread) {
  constexpr int kFieldsBeforeTimes = 11;
  std::istringstream fields = status_fields(process, thread);
  std::string skipped;
  for (int i = 0; i < kFieldsBeforeTimes; ++i) fields >> skipped;
  double user_ticks = 0;
  double system_ticks = 0;
  if (!(fields >> user_ticks >> system_ticks)) return std::nullopt;
  return (user_ticks + system_ticks) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

}  // namespace cubelet
