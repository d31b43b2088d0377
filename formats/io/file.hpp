// An open file that many threads read and write by offset.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <span>
#include <string>
#include <utility>

namespace cubelet {

std::string system_message(int error_number);

class File {
 public:
  // Opens a regular file for reading.
  explicit File(const std::string& path);
  // Takes over an open descriptor.
  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(const File&) = delete;
  ~File();

  [[nodiscard]] bool is_same_as(int descriptor) const;
  [[nodiscard]] uint64_t size() const;
  [[nodiscard]] int descriptor() const { return descriptor_; }
  // True in tmpfs.
  [[nodiscard]] bool is_in_memory() const;
  // Reads all of `bytes`, or throws.
  void read(uint64_t offset, std::span<std::byte> bytes) const;
  void write(uint64_t offset, std::span<const std::byte> bytes);
  // Makes the first `size` bytes those of `source`.
  void copy_from(const File& source, uint64_t size);
  // Adds `size` bytes of `source`, from `offset` on, at the end.
  void append_from(const File& source, uint64_t offset, uint64_t size);
  // As `copy_from`, for a new file, which gets the holes that `source` has.
  void copy_sparsely(const File& source, uint64_t size);
  void truncate(uint64_t size);
  // Claims disk space, so that a full disk shows at once, and makes the file reach that far. In
  // memory a claim costs as much as the writing, so there it only looks at what is free.
  void reserve(uint64_t offset, uint64_t size);
  // Throws unless these bytes could be written now. The file's size stays as it was.
  void require_room(uint64_t offset, uint64_t size);
  // Counts bytes that went in through another descriptor. Every few megabytes the disk is set to
  // work, so that little is left for `flush_and_close` to wait for.
  void note_written(uint64_t size);
  // Waits for the disk, and drops the copy in memory: what is read next is what the disk holds.
  void flush_and_forget();
  void flush_and_close();
  // Frees the file's disk space, even if other descriptors stay open.
  void discard() const noexcept;

 private:
  int descriptor_;
  std::atomic<uint64_t> unflushed_bytes_ = 0;
};

// Of all its bytes. Holes cost no time, and count as the zeros that they read as.
uint64_t content_hash(const File& file);

// True if `size` bytes of both are the same, from these offsets on.
bool same_bytes(const File& one, const File& two, uint64_t size, uint64_t offset_in_one = 0,
                uint64_t offset_in_two = 0);

}  // namespace cubelet
