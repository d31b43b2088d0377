#include "formats/io/file_state.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>

#include "formats/io/failure.hpp"

namespace cubelet {
namespace {

std::optional<FileState> state_at(int folder, const char* path, int flags) {
  struct stat status {};
  if (fstatat(folder, path, &status, flags) != 0) return std::nullopt;
  return FileState{status.st_dev,
                   status.st_ino,
                   status.st_mode,
                   status.st_uid,
                   status.st_gid,
                   status.st_nlink,
                   static_cast<uint64_t>(status.st_size),
                   {status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
                   {status.st_ctim.tv_sec, status.st_ctim.tv_nsec}};
}

}  // namespace

bool FileState::is_file() const { return S_ISREG(mode); }
bool FileState::is_folder() const { return S_ISDIR(mode); }
bool FileState::is_link() const { return S_ISLNK(mode); }

bool FileState::still_holds_at(const std::string& path) const {
  const auto now = is_link() ? own_state_of(path) : state_of(path);
  // The removal of another of its names counts as a change, and alters nothing in it.
  return now && now->device == device && now->inode == inode && now->size == size &&
         now->modified == modified && (now->changed == changed || now->name_count < name_count);
}

FileState state_of(const File& file) {
  const auto state = state_at(file.descriptor(), "", AT_EMPTY_PATH);
  if (!state) throw Failure("{}", system_message(errno));
  return *state;
}

std::optional<FileState> state_of(const std::string& path) {
  return state_at(AT_FDCWD, path.c_str(), 0);
}

std::optional<FileState> own_state_of(const std::string& path) {
  return state_at(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW);
}

void copy_time(const FileState& model, const std::string& path) {
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {model.modified[0], model.modified[1]}}};
  if (utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) != 0) {
    throw Failure("cannot set the time of {}: {}", path, system_message(errno));
  }
}

std::optional<std::string> identity_of(const File& file) {
  struct statx status {};
  if (statx(file.descriptor(), "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status) == 0 &&
      (status.stx_mask & STATX_BTIME) != 0 && status.stx_btime.tv_nsec != 0) {
    return fmt::format("{} {}.{}", status.stx_ino, status.stx_btime.tv_sec,
                       status.stx_btime.tv_nsec);
  }
  // A handle holds the inode's generation.
  alignas(file_handle) std::array<char, sizeof(file_handle) + MAX_HANDLE_SZ> room{};
  auto* handle = reinterpret_cast<file_handle*>(room.data());
  handle->handle_bytes = MAX_HANDLE_SZ;
  int mount = 0;
  if (name_to_handle_at(file.descriptor(), "", handle, &mount, AT_EMPTY_PATH) != 0) return {};
  return std::string(room.data(), sizeof(file_handle) + handle->handle_bytes);
}

std::optional<std::string> link_text(const std::string& path) {
  std::array<char, PATH_MAX> text{};
  const ssize_t size = readlink(path.c_str(), text.data(), text.size());
  return size < 0 ? std::nullopt : std::optional(std::string(text.data(), size));
}

}  // namespace cubelet
