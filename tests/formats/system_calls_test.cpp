// Files and outputs under system calls that do as little as POSIX lets them. The linker sends the
// library's calls to the __wrap_ functions here.
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "formats/io/failure.hpp"
#include "formats/io/pending_file.hpp"

namespace {

namespace fs = std::filesystem;

struct System {
  int calls = 0;
  int file_flush_error = 0;
  int folder_flush_error = 0;
  std::vector<fs::path> flushed_folders;
} mock;

int fail_with(int error_number) {
  errno = error_number;
  return -1;
}

// Every other call is interrupted, and the rest move three bytes at most.
ssize_t move_little(long call, int descriptor, const void* bytes, size_t size, off_t offset) {
  if (++mock.calls % 2 == 1) return fail_with(EINTR);
  return syscall(call, descriptor, bytes, std::min<size_t>(size, 3), offset);
}

}  // namespace

extern "C" {

ssize_t __wrap_pread(int descriptor, void* bytes, size_t size, off_t offset) {
  return move_little(SYS_pread64, descriptor, bytes, size, offset);
}

ssize_t __wrap_pwrite(int descriptor, const void* bytes, size_t size, off_t offset) {
  return move_little(SYS_pwrite64, descriptor, bytes, size, offset);
}

int __wrap_fsync(int descriptor) {
  const fs::path path = fs::read_symlink(fmt::format("/proc/self/fd/{}", descriptor));
  const bool is_folder = fs::is_directory(path);
  if (is_folder) mock.flushed_folders.push_back(path);
  const int error = is_folder ? mock.folder_flush_error : mock.file_flush_error;
  return error != 0 ? fail_with(error) : 0;
}

// As on NFS.
int __wrap_renameat2(int, const char*, int, const char*, unsigned) { return fail_with(EINVAL); }

}  // extern "C"

namespace cubelet {
namespace {

class output : public testing::Test {
 public:
  output() {
    mock = {};
    fs::create_directory(folder);
  }
  ~output() override { fs::remove_all(folder); }

  [[nodiscard]] auto name_count() const {
    return std::distance(fs::directory_iterator(folder), fs::directory_iterator());
  }

  const fs::path folder = fs::canonical(testing::TempDir()) / fmt::format("cubelet-{}", getpid());
  const fs::path path = folder / "out";
};

TEST(file, short_and_interrupted_calls_move_every_byte) {
  File file(memfd_create("short", 0));
  const std::string text = "twenty bytes of text";
  file.write(5, std::as_bytes(std::span(text)));
  std::string found(text.size(), 0);
  file.read(5, std::as_writable_bytes(std::span(found)));
  EXPECT_EQ(found, text);
  EXPECT_GT(mock.calls, 20);
  EXPECT_THROW(file.read(6, std::as_writable_bytes(std::span(found))), Failure);
}

TEST_F(output, failed_flush_keeps_the_older_file) {
  std::ofstream(path) << "older";
  mock.file_flush_error = EIO;
  EXPECT_THROW(PendingFile(path, /*overwrite=*/true).commit(), WriteFailure);
  EXPECT_EQ(fs::file_size(path), 5U);
  EXPECT_EQ(name_count(), 1);
}

TEST_F(output, failed_flush_of_the_folder_counts_unless_the_system_has_none) {
  mock.folder_flush_error = EINVAL;
  EXPECT_NO_THROW(PendingFile(path, /*overwrite=*/true).commit());
  mock.folder_flush_error = EIO;
  EXPECT_THROW(PendingFile(path, /*overwrite=*/true).commit(), WriteFailure);
}

TEST_F(output, every_folder_that_gains_a_name_is_flushed) {
  make_folders_for(folder / "a/b/out");
  PendingFile(folder / "a/b/out", /*overwrite=*/false).commit();
  EXPECT_EQ(mock.flushed_folders, (std::vector{folder, folder / "a", folder / "a/b"}));
  EXPECT_EQ(fs::hard_link_count(folder / "a/b/out"), 1U);
}

TEST_F(output, file_that_took_the_name_meanwhile_is_kept) {
  {
    PendingFile pending(path, /*overwrite=*/false);
    std::ofstream(path) << "other";
    EXPECT_THROW(pending.commit(), Failure);
  }
  EXPECT_EQ(fs::file_size(path), 5U);
  EXPECT_EQ(name_count(), 1);
}

}  // namespace
}  // namespace cubelet
