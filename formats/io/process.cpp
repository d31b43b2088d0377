#include "formats/io/process.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <array>
#include <climits>
#include <csignal>
#include <fstream>
#include <sstream>

namespace cubelet::formats {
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

}  // namespace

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

}  // namespace cubelet::formats
