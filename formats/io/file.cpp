#include "formats/io/file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <xxhash.h>

#include <cstring>
#include <optional>
#include <system_error>

#include "base/buffer.hpp"
#include "formats/io/failure.hpp"

namespace cubelet {
namespace {

constexpr uint64_t kWriteBackBytes = uint64_t{4} << 20;
constexpr uint64_t kCopyBytes = uint64_t{1} << 20;

struct stat status_of(int descriptor) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0) throw Failure("{}", system_message(errno));
  return status;
}

[[noreturn]] void fail_to_write() { throw WriteFailure(system_message(errno)); }

// Nothing unless the file is in tmpfs.
std::optional<uint64_t> free_memory_for(int descriptor) {
  struct statfs system {};
  if (fstatfs(descriptor, &system) != 0 || system.f_type != TMPFS_MAGIC) return std::nullopt;
  return system.f_blocks == 0 ? UINT64_MAX : system.f_bavail * system.f_bsize;
}

void copy_range(const File& from, File& to, uint64_t first, uint64_t end, uint64_t place) {
  Buffer buffer;
  for (uint64_t offset = first; offset < end; offset += kCopyBytes) {
    const auto bytes = buffer.take(std::min(kCopyBytes, end - offset));
    from.read(offset, bytes);
    to.write(place + (offset - first), bytes);
  }
}

}  // namespace

std::string system_message(int error_number) {
  return std::generic_category().message(error_number);
}

// O_NONBLOCK keeps a named pipe from holding the program up.
File::File(const std::string& path) : File(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) throw Failure("cannot be opened: {}", system_message(errno));
  const mode_t mode = status_of(descriptor_).st_mode;
  if (S_ISDIR(mode)) throw Failure("is a folder; name a file in it, or use -r");
  if (!S_ISREG(mode)) throw Failure("is not a regular file; save its contents in one first");
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

bool File::is_same_as(int descriptor) const {
  const struct stat own = status_of(descriptor_);
  const struct stat other = status_of(descriptor);
  return own.st_dev == other.st_dev && own.st_ino == other.st_ino;
}

uint64_t File::size() const { return status_of(descriptor_).st_size; }

bool File::is_in_memory() const { return free_memory_for(descriptor_).has_value(); }

void File::read(uint64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t done = pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (done < 0 && errno == EINTR) continue;
    if (done < 0) throw Failure("cannot read at byte {}: {}", offset, system_message(errno));
    if (done == 0) throw Failure("the file is cut short: it ends before byte {}", offset + 1);
    bytes = bytes.subspan(done);
    offset += done;
  }
}

void File::write(uint64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const size_t size = std::min<uint64_t>(bytes.size(), kWriteBackBytes);
    const ssize_t done = pwrite(descriptor_, bytes.data(), size, static_cast<off_t>(offset));
    if (done < 0 && errno == EINTR) continue;
    if (done < 0) fail_to_write();
    note_written(done);
    bytes = bytes.subspan(done);
    offset += done;
  }
}

void File::copy_from(const File& source, uint64_t size) { copy_range(source, *this, 0, size, 0); }

void File::append_from(const File& source, uint64_t offset, uint64_t size) {
  copy_range(source, *this, offset, offset + size, this->size());
}

void File::copy_sparsely(const File& source, uint64_t size) {
  for (uint64_t end = 0; end < size;) {
    const off_t data = lseek(source.descriptor_, static_cast<off_t>(end), SEEK_DATA);
    if (data < 0 && errno == ENXIO) break;  // a hole is all that is left
    const uint64_t first = data < 0 ? end : data;
    const off_t hole = data < 0 ? -1 : lseek(source.descriptor_, data, SEEK_HOLE);
    end = hole <= data ? size : std::min<uint64_t>(hole, size);
    copy_range(source, *this, first, end, first);
  }
  truncate(size);
}

void File::truncate(uint64_t size) {
  if (ftruncate(descriptor_, static_cast<off_t>(size)) != 0) fail_to_write();
}

void File::reserve(uint64_t offset, uint64_t size) {
  if (size == 0) return;
  // A part of the range may have its pages already, so only the claim can tell that it is too long.
  if (free_memory_for(descriptor_) > size) offset += std::exchange(size, 1) - 1;
  if (fallocate(descriptor_, 0, static_cast<off_t>(offset), static_cast<off_t>(size)) == 0) return;
  if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG) fail_to_write();
  const std::byte last{};
  write(offset + size - 1, {&last, 1});
}

void File::require_room(uint64_t offset, uint64_t size) {
  const uint64_t old_size = this->size();
  reserve(offset, size);
  truncate(old_size);
}

void File::note_written(uint64_t size) {
  if ((unflushed_bytes_ += size) < kWriteBackBytes) return;
  unflushed_bytes_ = 0;
  // Only a hint: fsync reports any error.
  sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE);
}

void File::flush_and_forget() {
  if (fsync(descriptor_) != 0 && errno != EINVAL) fail_to_write();
  posix_fadvise(descriptor_, 0, 0, POSIX_FADV_DONTNEED);
}

void File::flush_and_close() {
  if (fsync(descriptor_) != 0 && errno != EINVAL) fail_to_write();
  if (close(std::exchange(descriptor_, -1)) != 0) fail_to_write();
}

void File::discard() const noexcept {
  [[maybe_unused]] const int ignored = ftruncate(descriptor_, 0);
}

uint64_t content_hash(const File& file) {
  const uint64_t size = file.size();
  uint64_t hash = size;
  Buffer buffer;
  for (uint64_t offset = 0; offset < size; offset += kCopyBytes) {
    const off_t data = lseek(file.descriptor(), static_cast<off_t>(offset), SEEK_DATA);
    if (data < 0 && errno == ENXIO) break;
    if (data >= 0) offset = std::min<uint64_t>(data, size - 1) / kCopyBytes * kCopyBytes;
    const auto bytes = buffer.take(std::min(kCopyBytes, size - offset));
    file.read(offset, bytes);
    const bool is_blank = bytes[0] == std::byte{} &&
                          std::memcmp(bytes.data(), &bytes.front() + 1, bytes.size() - 1) == 0;
    if (!is_blank) hash = XXH3_64bits_withSeed(bytes.data(), bytes.size(), hash + offset);
  }
  return hash;
}

bool same_bytes(const File& one, const File& two, uint64_t size, uint64_t offset_in_one,
                uint64_t offset_in_two) {
  Buffer buffers[2];
  for (uint64_t offset = 0; offset < size; offset += kCopyBytes) {
    const size_t length = std::min(kCopyBytes, size - offset);
    one.read(offset_in_one + offset, buffers[0].take(length));
    two.read(offset_in_two + offset, buffers[1].take(length));
    if (std::memcmp(buffers[0].data(), buffers[1].data(), length) != 0) return false;
  }
  return true;
}

}  // namespace cubelet
