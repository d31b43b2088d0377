#include "formats/io/pending_file.hpp"

#include <fcntl.h>
#include <sys/random.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>

#include "formats/io/failure.hpp"

namespace cubelet::formats {
namespace {

// A copy off the heap, which libhdf5 may have overwritten by the time that it crashes.
std::array<char, PATH_MAX> path_copy;
std::atomic<const char*> current_path = nullptr;

// With its last slash, or "./".
std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

// Makes a new name in the folder outlast a power cut, where that can be done: some file systems
// cannot flush a folder, and one that may be written but not read cannot be opened.
void flush_folder(const std::string& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  const File closer(descriptor);
  if (fsync(descriptor) != 0 && (errno == EIO || errno == ENOSPC || errno == EDQUOT)) {
    throw WriteFailure(
        fmt::format("the folder {} cannot be flushed: {}", folder, system_message(errno)));
  }
}

// False if the name is taken, or if the file system has neither way to make sure that it is not.
bool rename_if_free(const char* from, const char* to) {
  if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0) return true;
  if (link(from, to) != 0) return false;  // NFS has only this way
  unlink(from);
  return true;
}

}  // namespace

bool same_file(const std::string& path, const std::string& other) {
  struct stat one {};
  struct stat two {};
  return stat(path.c_str(), &one) == 0 && stat(other.c_str(), &two) == 0 &&
         one.st_dev == two.st_dev && one.st_ino == two.st_ino;
}

void make_folders_for(const std::string& path) {
  for (size_t end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1)) {
    const std::string folder = path.substr(0, end);
    if (mkdir(folder.c_str(), ACCESSPERMS) == 0) flush_folder(folder_of(folder));
  }
}

PendingFile::PendingFile(std::string path, bool overwrite, mode_t permissions)
    : path_(std::move(path)), overwrite_(overwrite) {
  refuse_to_replace();
  // Random, since processes on other hosts may share the folder.
  uint64_t tag = 0;
  if (getrandom(&tag, sizeof tag, 0) < 0) tag = getpid();
  temporary_path_ = fmt::format("{}.{:016x}{}", folder_of(path_), tag, kSuffix);
  path_copy.at(temporary_path_.copy(path_copy.data(), path_copy.size() - 1)) = 0;
  current_path = path_copy.data();
  const int descriptor = open(temporary_path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
                              permissions | S_IRUSR | S_IWUSR);
  if (descriptor < 0) {
    current_path = nullptr;
    throw Failure("cannot create {}: {}", path_, system_message(errno));
  }
  file_.emplace(descriptor);
}

PendingFile::~PendingFile() {
  if (!committed_) {
    remove_current();
    file_->discard();
  }
  current_path = nullptr;
}

void PendingFile::refuse_to_replace() const {
  struct stat status {};
  if (lstat(path_.c_str(), &status) != 0) return;
  if (stat(path_.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    throw Failure("the output {} is not a regular file; choose another name", path_);
  }
  if (!overwrite_) throw Failure("the output {} already exists; use -f to overwrite it", path_);
}

void PendingFile::commit() {
  file_->flush_and_close();
  const char* from = temporary_path_.c_str();
  if (overwrite_ || !rename_if_free(from, path_.c_str())) {
    refuse_to_replace();
    if (std::rename(from, path_.c_str()) != 0) {
      throw Failure("cannot name the output {}: {}", path_, system_message(errno));
    }
  }
  committed_ = true;
  flush_folder(folder_of(path_));
}

void PendingFile::remove_current() noexcept {
  if (const char* path = current_path) unlink(path);
}

}  // namespace cubelet::formats
