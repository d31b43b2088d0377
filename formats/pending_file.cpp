#include "formats/pending_file.hpp"

#include <fcntl.h>
#include <sys/random.h>
#include <unistd.h>

#include <cstdio>

#include "formats/failure.hpp"

namespace cubelet::formats {
namespace {

std::atomic<const char*> current_path = nullptr;

// With its last slash, or "./".
std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

// Makes the rename itself last. Some file systems cannot, and the data is safe without it.
void flush_folder(const std::string& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

}  // namespace

bool same_file(const std::string& path, const std::string& other) {
  struct stat one {};
  struct stat two {};
  return stat(path.c_str(), &one) == 0 && stat(other.c_str(), &two) == 0 &&
         one.st_dev == two.st_dev && one.st_ino == two.st_ino;
}

PendingFile::PendingFile(std::string path, bool overwrite, mode_t permissions)
    : path_(std::move(path)), overwrite_(overwrite) {
  refuse_to_replace();
  // Random, since processes on other hosts may share the folder.
  uint64_t tag = 0;
  if (getrandom(&tag, sizeof tag, 0) < 0) tag = getpid();
  temporary_path_ = fmt::format("{}.{:016x}{}", folder_of(path_), tag, kSuffix);
  current_path = temporary_path_.c_str();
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
    file_->discard();
    unlink(temporary_path_.c_str());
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
  if (overwrite_ || renameat2(AT_FDCWD, from, AT_FDCWD, path_.c_str(), RENAME_NOREPLACE) != 0) {
    refuse_to_replace();  // not every file system has RENAME_NOREPLACE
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
