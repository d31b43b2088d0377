// Little-endian fields, varints and bits, written to and read from memory.
#pragma once

#include <bit>
#include <cstring>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "base/portable.hpp"

namespace cubelet {

static_assert(std::endian::native == std::endian::little);

using Bytes = std::vector<std::byte>;
using ByteSpan = std::span<const std::byte>;

[[noreturn]] inline void damaged(const char* cause) {
  throw Error(Fault::kDamaged, std::string("the brick is damaged: ") + cause);
}

inline void require(bool whole, const char* cause) {
  if (!whole) damaged(cause);
}

inline void put_byte(Bytes& out, uint64_t value) { out.push_back(static_cast<std::byte>(value)); }

inline void put_bytes(Bytes& out, ByteSpan bytes) {
  out.insert(out.end(), bytes.begin(), bytes.end());
}

inline void put_fixed(Bytes& out, uint64_t value, int size_bytes) {
  for (int i = 0; i < size_bytes; ++i) put_byte(out, value >> (8 * i));
}

inline void put_varint(Bytes& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) put_byte(out, value | 0x80);
  put_byte(out, value);
}

// Throws rather than read past its end.
class ByteReader {
 public:
  explicit ByteReader(ByteSpan bytes = {}) : rest_(bytes) {}

  [[nodiscard]] ByteSpan rest() const { return rest_; }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }

  ByteSpan bytes(uint64_t count) {
    require(count <= rest_.size(), "a part of it ends early");
    const ByteSpan first = rest_.first(count);
    rest_ = rest_.subspan(count);
    return first;
  }
  uint8_t byte() { return static_cast<uint8_t>(bytes(1)[0]); }
  uint64_t fixed(int size_bytes) {
    uint64_t value = 0;
    std::memcpy(&value, bytes(size_bytes).data(), size_bytes);
    return value;
  }
  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint64_t part = byte();
      value |= (part & 0x7f) << shift;
      if (part < 0x80) return value;
    }
    damaged("a number is too long");
  }

 private:
  ByteSpan rest_;
};

}  // namespace cubelet
