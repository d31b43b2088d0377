// Reads small fields from anywhere in a file, and never past its end.
#pragma once

#include "base/buffer.hpp"
#include "base/bytes.hpp"
#include "formats/io/file.hpp"

namespace cubelet {

// Of 1 to 8 bytes.
uint64_t unsigned_of(std::string_view bytes, bool big_endian);
int64_t signed_of(std::string_view bytes, bool big_endian);
void write_unsigned(File& file, uint64_t offset, size_t size, uint64_t value, bool big_endian);

class HeaderReader {
 public:
  // The file must outlive this.
  explicit HeaderReader(const File& file, bool is_big_endian = false)
      : big_endian(is_big_endian), file_(file), file_bytes_(file.size()) {}

  [[nodiscard]] uint64_t file_bytes() const { return file_bytes_; }
  // They last until the next call. Throws Failure if the file ends first.
  std::string_view text(uint64_t offset, uint64_t size);
  ByteSpan bytes(uint64_t offset, uint64_t size) {
    return std::as_bytes(std::span(text(offset, size)));
  }
  uint64_t natural(uint64_t offset, size_t size) {
    return unsigned_of(text(offset, size), big_endian);
  }
  int64_t integer(uint64_t offset, size_t size) {
    return signed_of(text(offset, size), big_endian);
  }
  // An IEEE float of 4 or 8 bytes.
  double real(uint64_t offset, size_t size);

  bool big_endian;

 private:
  const File& file_;
  uint64_t file_bytes_;
  Buffer buffer_;
  uint64_t first_ = 0;  // the buffer holds the file's bytes from here
  uint64_t end_ = 0;    // to here
};

}  // namespace cubelet
