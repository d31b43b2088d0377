#include "formats/io/writer_check.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <thread>

#include "formats/io/failure.hpp"
#include "formats/io/file_state.hpp"
#include "formats/io/process.hpp"

namespace cubelet {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::minutes kLately = 60min;

// True if no other machine can have a file of this file system open.
bool is_local(const File& file) {
  constexpr uint32_t kZfs = 0x2fc12fc1;
  constexpr uint32_t kBcachefs = 0xca451a4e;
  constexpr uint32_t kExfat = 0x2011bab0;
  constexpr uint32_t kNtfs = 0x7366746e;
  constexpr uint32_t kKinds[] = {EXT4_SUPER_MAGIC,
                                 XFS_SUPER_MAGIC,
                                 BTRFS_SUPER_MAGIC,
                                 F2FS_SUPER_MAGIC,
                                 TMPFS_MAGIC,
                                 RAMFS_MAGIC,
                                 MSDOS_SUPER_MAGIC,
                                 OVERLAYFS_SUPER_MAGIC,
                                 kZfs,
                                 kBcachefs,
                                 kExfat,
                                 kNtfs};
  struct statfs system {};
  return fstatfs(file.descriptor(), &system) == 0 &&
         std::ranges::count(kKinds, static_cast<uint32_t>(system.f_type)) > 0;
}

// By the clock that stamps files, which lags the exact one.
std::chrono::nanoseconds age_of(FileState::Time time) {
  constexpr int64_t kFarSeconds = 1'000'000'000;
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  const int64_t seconds = std::clamp(time[0], now.tv_sec - kFarSeconds, now.tv_sec + kFarSeconds);
  return std::chrono::seconds(now.tv_sec - seconds) +
         std::chrono::nanoseconds(now.tv_nsec - time[1]);
}

}  // namespace

WriterCheck::WriterCheck(const std::string& path) : file_(path), is_local_(is_local(file_)) {
  // A writer that comes is announced by a signal, and the usual one would end this process.
  if (fcntl(file_.descriptor(), F_SETSIG, SIGURG) != 0 ||
      fcntl(file_.descriptor(), F_SETLEASE, F_RDLCK) != 0) {
    lease_error_ = errno;
  }
}

bool WriterCheck::sees_writer() const {
  if (lease_error_ == 0) return fcntl(file_.descriptor(), F_GETLEASE) != F_RDLCK;
  // NFS gives the same error whenever the server has not delegated the file.
  if (lease_error_ == EAGAIN && is_local_) return true;
  const FileState state = state_of(file_);
  return is_open_for_writing(state.device, state.inode);
}

void WriterCheck::require_none() const {
  // libhdf5's writers take this lock, which some file systems carry to other machines.
  const bool is_locked = flock(file_.descriptor(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  if (is_locked || sees_writer()) throw Failure("a program has it open for writing");
  if (is_local_ && lease_error_ == 0) return;
  const FileState state = state_of(file_);
  if (age_of(std::min(state.modified, state.changed)) < kLately) {
    throw Failure(
        "it changed in the last {} minutes, and the system cannot say whether a program still has "
        "it open; run again later",
        kLately.count());
  }
}

bool WriterCheck::settle() const {
  if (sees_writer()) return false;
  // A mapped page moves the file's time only when it is first written after a flush.
  if (lease_error_ != 0) fdatasync(file_.descriptor());
  const FileState::Time changed = state_of(file_).changed;
  const std::chrono::nanoseconds tick = changed[1] == 0 ? 2s : 1ns;
  const std::chrono::nanoseconds longest = tick + 10ms;  // another machine's clock may be ahead
  for (auto waited = 0ms; age_of(changed) < tick && waited < longest; waited += 1ms) {
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

}  // namespace cubelet
