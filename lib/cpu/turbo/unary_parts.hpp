// Reads all the unary codes of a turbo run at once, a byte of them at a time.
#pragma once

#include <array>
#include <span>

#include "codec/turbo/runs.hpp"

namespace cubelet::cpu {

class UnaryParts {
 public:
  // No part is large enough to overflow a code with so few low bits.
  static constexpr uint32_t kSafeDepth = 11;

  // There are at most kMostUnaryWords. False unless `group_count` groups, of 32 bits or fewer each,
  // end in the last of them.
  CUBELET_HOST_DEVICE bool read(std::span<const uint32_t> words, uint32_t group_count) {
    if (words.empty()) return group_count == 0;
    // The places of the ones, less multiples of 256. With a one in each word, no step is as long.
    uint8_t room[1 + 32 * turbo::kMostUnaryWords + 8];
    room[0] = UINT8_MAX;
    uint8_t* const places = room + 1;
    uint32_t count = 0;
    uint32_t least_word = ~0U;
    uint64_t base = 0;
    for (const uint32_t word : words) {
      least_word = min(least_word, word);
      CUBELET_UNROLL
      for (int shift = 0; shift < 32; shift += 8) {
        const uint32_t byte = word >> shift & 0xff;
        const uint64_t eight = kPlacesOfOnes[byte] + base;
        memcpy(places + count, &eight, sizeof eight);
        count += turbo::ones_in(byte);
        base = (base + 8 * kEachByte) & 0xf8 * kEachByte;
      }
    }
    const uint32_t wanted = 4 * group_count;
    if (least_word == 0 || count < wanted || count - turbo::ones_in(words.back()) >= wanted)
      return false;
    for (size_t i = 0; i < wanted; ++i) parts_[i] = places[i] - room[i] - 1;
    uint32_t most_zeros = 0;
    for (size_t i = 0; i < wanted; i += 4) {
      uint32_t four = 0;
      memcpy(&four, parts_ + i, sizeof four);
      most_zeros = max(most_zeros, four * static_cast<uint32_t>(kEachByte) >> 24);
    }
    return most_zeros + 4 <= 32;
  }

  // Four for each group.
  [[nodiscard]] CUBELET_HOST_DEVICE const uint8_t* parts() const { return parts_; }

 private:
  static constexpr uint64_t kEachByte = 0x0101010101010101;
  static constexpr auto kPlacesOfOnes = [] {
    std::array<uint64_t, 256> table{};
    for (uint32_t byte = 0; byte < table.size(); ++byte) {
      for (int bit = 7; bit >= 0; --bit) {
        if ((byte >> bit & 1) != 0) table[byte] = table[byte] << 8 | bit;
      }
    }
    return table;
  }();

  alignas(64) uint8_t parts_[32 * turbo::kLanes];
};

}  // namespace cubelet::cpu
