#include "formats/io/pending_file.hpp"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <ctime>
#include <filesystem>

#include "formats/io/failure.hpp"
#include "formats/io/paths.hpp"
#include "formats/io/process.hpp"

namespace cubelet {
namespace {

// A part file's name is ".MACHINE-PROCESS-RANDOM" and the suffix.
bool is_dead_part(const std::filesystem::path& path) {
  constexpr time_t kSecondsOfADay = 86400;
  const std::string name = path.filename();
  if (!name.starts_with('.') || !name.ends_with(PendingFile::kSuffix)) return false;
  const std::string machine = fmt::format(".{:08x}-", machine_tag());
  const pid_t process = name.starts_with(machine) ? std::atoi(&name[machine.size()]) : 0;
  if (process > 0) return !is_running(process);
  // A part gets its input's time of modification, but no program can set back that of change.
  const auto state = own_state_of(path);
  return state && std::time(nullptr) - state->changed[0] > kSecondsOfADay;
}

// False if the name is taken, or if the file system has neither way to make sure that it is not.
bool rename_if_free(const char* from, const char* to) {
  if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0) return true;
  if (link(from, to) != 0) return false;  // NFS has only this way
  unlink(from);
  return true;
}

std::string part_path_for(const std::string& path) {
  uint64_t tag = 0;
  if (getrandom(&tag, sizeof tag, 0) < 0) tag = gettid();
  return fmt::format("{}.{:08x}-{}-{:016x}{}", folder_of(path), machine_tag(), getpid(), tag,
                     PendingFile::kSuffix);
}

[[noreturn]] void refuse_existing(const std::string& path) {
  throw Failure("the output {} already exists; use -f to overwrite it", path);
}

}  // namespace

void flush_folder(const std::string& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  const File closer(descriptor);
  if (fsync(descriptor) != 0 && (errno == EIO || errno == ENOSPC || errno == EDQUOT)) {
    throw WriteFailure(
        fmt::format("the folder {} cannot be flushed: {}", folder, system_message(errno)));
  }
}

bool same_file(const std::string& path, const std::string& other) {
  struct stat one {};
  struct stat two {};
  return stat(path.c_str(), &one) == 0 && stat(other.c_str(), &two) == 0 &&
         one.st_dev == two.st_dev && one.st_ino == two.st_ino;
}

std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

void remove_dead_parts(const std::string& folder) {
  for (const std::string& path : names_in(folder)) {
    if (is_dead_part(path) && unlink(path.c_str()) != 0) rmdir(path.c_str());
  }
}

void make_folders_for(const std::string& path) {
  for (size_t end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1)) {
    const std::string folder = path.substr(0, end);
    if (mkdir(folder.c_str(), ACCESSPERMS) == 0) flush_folder(folder_of(folder));
  }
}

void make_folder(const std::string& path,
                 const std::function<void(const File&, const std::string&)>& prepare) {
  const auto exists = [&] { return state_of(path).value_or(FileState{}).is_folder(); };
  if (exists()) return;
  const std::string first = part_path_for(path);
  if (mkdir(first.c_str(), S_IRWXU) == 0) {
    prepare(File(open(first.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)), first);
    // Another thread or shard may be making it too.
    if (renameat2(AT_FDCWD, first.c_str(), AT_FDCWD, path.c_str(), RENAME_NOREPLACE) == 0 ||
        (!exists() && std::rename(first.c_str(), path.c_str()) == 0)) {
      return flush_folder(folder_of(path));
    }
  }
  const std::string reason = system_message(errno);
  rmdir(first.c_str());
  if (!exists()) throw Failure("cannot create the folder {}: {}", path, reason);
}

void make_symbolic_link(const std::string& path, const std::string& target, bool overwrite) {
  const std::string first = overwrite ? part_path_for(path) : path;
  if (symlink(target.c_str(), first.c_str()) != 0) {
    if (errno == EEXIST) refuse_existing(path);
    throw Failure("cannot create {}: {}", path, system_message(errno));
  }
  if (overwrite && std::rename(first.c_str(), path.c_str()) != 0) {
    const std::string reason = system_message(errno);
    unlink(first.c_str());
    throw Failure("cannot name the output {}: {}", path, reason);
  }
  flush_folder(folder_of(path));
}

void refuse_to_replace(const std::string& path, bool overwrite) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return;
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    throw Failure("the output {} is not a regular file; choose another name", path);
  }
  if (!overwrite) refuse_existing(path);
}

PendingFile::PendingFile(std::string path, bool overwrite)
    : path_(std::move(path)), temporary_path_(part_path_for(path_)), overwrite_(overwrite) {
  refuse_to_replace(path_, overwrite_);
  const int descriptor =
      open(temporary_path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (descriptor < 0) {
    throw Failure("cannot create {}: {}", path_, system_message(errno));
  }
  file_.emplace(descriptor);
}

PendingFile::~PendingFile() {
  if (committed_) return;
  unlink(temporary_path_.c_str());
  file_->discard();
}

void PendingFile::commit() {
  file_->flush_and_close();
  const char* from = temporary_path_.c_str();
  if (overwrite_ || !rename_if_free(from, path_.c_str())) {
    refuse_to_replace(path_, overwrite_);
    if (std::rename(from, path_.c_str()) != 0) {
      throw Failure("cannot name the output {}: {}", path_, system_message(errno));
    }
  }
  committed_ = true;
  flush_folder(folder_of(path_));
}

}  // namespace cubelet
