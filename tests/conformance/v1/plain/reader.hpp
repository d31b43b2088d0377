// "Conventions": bytes, bits and sections.
#pragma once

#include <zstd.h>

#include <bit>
#include <cstdint>

#include "conformance/v1/plain/decoder.hpp"

namespace plain {

using Bytes = std::vector<std::byte>;

inline void require(bool sound, const char* cause) {
  if (!sound) throw Damaged(cause);
}

inline int width(uint64_t n) { return static_cast<int>(std::bit_width(n)); }
inline uint64_t unzigzag(uint64_t n) { return n >> 1 ^ (0 - (n & 1)); }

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
  void skip_padding() { bits(static_cast<int>((8 - at_ % 8) % 8)); }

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
    Bytes stored = take(tag / 2);
    if (tag % 2 == 0) return Reader(std::move(stored));
    const uint64_t size = ZSTD_getFrameContentSize(stored.data(), stored.size());
    require(size < uint64_t{1} << 32, "a zstd frame states no possible size");
    Bytes content(size);
    require(ZSTD_decompress(content.data(), size, stored.data(), stored.size()) == size,
            "a zstd frame is bad");
    return Reader(std::move(content));
  }

  [[nodiscard]] bool ended() const { return (at_ + 7) / 8 == bytes_.size(); }
  void finish() const { require(ended(), "bytes are left unused"); }

 private:
  Bytes bytes_;
  uint64_t at_ = 0;  // in bits
};

}  // namespace plain
