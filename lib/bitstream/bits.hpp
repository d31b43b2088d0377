// Runs of bits, low bits first, moved a whole word at a time. So the memory of a run must have
// room for 8 bytes past its end.
#pragma once

#include <cstring>

#include "core/portable.hpp"

namespace cubelet {

inline uint64_t load_word(const void* from) {
  uint64_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return word;
}

inline void store_word(void* to, uint64_t word) { std::memcpy(to, &word, sizeof word); }

// At least 57 bits, from bit number `index` on.
inline uint64_t bits_at(const std::byte* run, uint64_t index) {
  return load_word(run + index / 8) >> index % 8;
}

class BitWriter {
 public:
  // Goes on after the first `size_bits` of the run.
  explicit BitWriter(std::byte* run, uint64_t size_bits = 0)
      : run_(run),
        size_bits_(size_bits),
        pending_(size_bits % 8 == 0 ? 0 : static_cast<uint64_t>(run[size_bits / 8])) {}

  // At most 56 bits, with none set above them.
  void put(uint64_t bits, int count) {
    const uint64_t held = size_bits_ % 8;
    pending_ |= bits << held;
    store_word(run_ + size_bits_ / 8, pending_);
    pending_ >>= (held + count) & ~uint64_t{7};
    size_bits_ += count;
  }

  [[nodiscard]] uint64_t size_bits() const { return size_bits_; }
  [[nodiscard]] size_t size_bytes() const { return (size_bits_ + 7) / 8; }

 private:
  std::byte* run_;
  uint64_t size_bits_;
  uint64_t pending_;  // the bits of the last, unfinished byte
};

}  // namespace cubelet
