#include "formats/anatomy/header_reader.hpp"

#include "formats/anatomy/placement.hpp"

namespace cubelet {

uint64_t unsigned_of(std::string_view bytes, bool big_endian) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    value = value << 8 | static_cast<uint8_t>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return value;
}

int64_t signed_of(std::string_view bytes, bool big_endian) {
  const size_t spare_bits = 64 - 8 * bytes.size();
  return static_cast<int64_t>(unsigned_of(bytes, big_endian) << spare_bits) >> spare_bits;
}

void write_unsigned(File& file, uint64_t offset, size_t size, uint64_t value, bool big_endian) {
  Bytes bytes;
  put_fixed(bytes, value, static_cast<int>(size));
  if (big_endian) std::ranges::reverse(bytes);
  file.write(offset, bytes);
}

std::string_view HeaderReader::text(uint64_t offset, uint64_t size) {
  constexpr uint64_t kLeastBytes = 512;
  constexpr uint64_t kMostAheadBytes = 256 << 10;
  constexpr uint64_t kNearBytes = 4096;  // cheaper to read past than to make another call
  require_in_file({offset, size}, file_bytes_, "a header");
  if (offset < first_ || offset + size > end_) {
    // It reads further ahead for as long as the fields follow each other closely.
    const bool follows = offset >= first_ && offset <= end_ + kNearBytes;
    const uint64_t ahead = follows ? std::min(2 * (end_ - first_), kMostAheadBytes) : 0;
    const uint64_t count = std::min(std::max({size, ahead, kLeastBytes}), file_bytes_ - offset);
    first_ = end_ = offset;
    file_.read(offset, buffer_.take(count));
    end_ += count;
  }
  return {reinterpret_cast<const char*>(buffer_.data()) + (offset - first_), size};
}

double HeaderReader::real(uint64_t offset, size_t size) {
  const uint64_t bits = natural(offset, size);
  return size == 4 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                   : std::bit_cast<double>(bits);
}

}  // namespace cubelet
