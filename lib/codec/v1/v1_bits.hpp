// Runs of bits, low bits first, moved a whole word at a time. So the memory of a run must have
// room for 8 bytes past its end.
#pragma once

#include <cstring>

#include "base/portable.hpp"

namespace cubelet::v1 {

inline uint64_t load_word(const void* from) {
  uint64_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return word;
}

// At least 57 bits, from bit number `index` on.
inline uint64_t bits_at(const std::byte* run, uint64_t index) {
  return load_word(run + index / 8) >> index % 8;
}

}  // namespace cubelet::v1
