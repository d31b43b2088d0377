// "Conventions": bytes, bits and sections.
#pragma once

#include <zstd.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

namespace plain {

using Bytes = std::vector<std::byte>;
// The names of the parts of the format that a brick made use of.
using Features = std::set<std::string>;

struct Damaged : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require(bool sound, const char* cause) {
  if (!sound) throw Damaged(cause);
}

inline int width(uint64_t n) { return static_cast<int>(std::bit_width(n)); }
inline uint64_t unzigzag(uint64_t n) { return n >> 1 ^ (0 - (n & 1)); }

inline Bytes inflate(const Bytes& frame, uint64_t most_bytes) {
  const uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  require(size <= most_bytes, "a zstd frame states no possible size");
  Bytes content(size);
  require(ZSTD_findFrameCompressedSize(frame.data(), frame.size()) == frame.size() &&
              ZSTD_decompress(content.data(), size, frame.data(), frame.size()) == size,
          "a zstd frame is bad");
  return content;
}

class Reader {
 public:
  Reader() = default;
  explicit Reader(Bytes bytes) : bytes_(std::move(bytes)) {}

  uint64_t bits(int count) {
    require(count <= static_cast<int64_t>(8 * bytes_.size() - at_), "a part ends early");
    uint64_t value = 0;
    for (int i = 0; i < count; ++i, ++at_) {
      value |= (static_cast<uint64_t>(bytes_[at_ / 8]) >> at_ % 8 & 1) << i;
    }
    return value;
  }
  void skip_padding(int unit = 8) { bits(static_cast<int>((unit - at_ % unit) % unit)); }
  [[nodiscard]] uint64_t position() const { return at_; }

  bool flag() { return bits(1) == 1; }
  uint64_t u8() { return bits(8); }
  double f64() { return std::bit_cast<double>(bits(64)); }
  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 70; shift += 7) {
      const uint64_t byte = u8();
      value |= (byte & 127) << shift;
      if (byte < 128) return value;
    }
    throw Damaged("a varint is too long");
  }

  Bytes take(uint64_t count) {
    require(count <= bytes_.size() - at_ / 8, "a part ends early");
    const std::byte* first = bytes_.data() + at_ / 8;
    at_ += 8 * count;
    return {first, first + count};
  }

  Reader section() {
    const uint64_t tag = varint();
    const Bytes stored = take(tag / 2);
    return Reader(tag % 2 == 0 ? stored : inflate(stored, UINT32_MAX));
  }

  [[nodiscard]] bool ended() const { return (at_ + 7) / 8 == bytes_.size(); }
  void finish() const { require(ended(), "bytes are left unused"); }

 private:
  Bytes bytes_;
  uint64_t at_ = 0;  // in bits
};

}  // namespace plain
