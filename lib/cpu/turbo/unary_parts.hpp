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
    // The places of the ones, each in its word.
    uint8_t room[1 + 32 * turbo::kMostUnaryWords + 8];
    room[0] = UINT8_MAX;
    uint8_t* const places = room + 1;
    size_t count = 0;
    for (const uint32_t word : words) {
      CUBELET_UNROLL
      for (int i = 0; i < 4; ++i) {
        const uint32_t byte = word >> 8 * i & 0xff;
        memcpy(places + count, &kPlacesOfOnes[i][byte], sizeof(uint64_t));
        count += turbo::ones_in(byte);
      }
    }
    const uint32_t wanted = 4 * group_count;
    if (count < wanted) return false;
    for (size_t i = 0; i < wanted; ++i) parts_[i] = (places[i] - room[i] - 1) & 31;
    // A step of 32 bits or more has lost those, so the groups then end a word early.
    uint32_t bit_count = wanted;
    uint32_t most_zeros = 0;
    for (size_t i = 0; i < wanted; i += 4) {
      uint32_t four = 0;
      memcpy(&four, parts_ + i, sizeof four);
      const uint32_t zeros = four * 0x01010101 >> 24;
      bit_count += zeros;
      most_zeros = max(most_zeros, zeros);
    }
    return most_zeros + 4 <= 32 && divide_up(bit_count, 32U) == words.size();
  }

  // Four for each group.
  [[nodiscard]] CUBELET_HOST_DEVICE const uint8_t* parts() const { return parts_; }

 private:
  // For each byte of a word.
  static constexpr auto kPlacesOfOnes = [] {
    std::array<std::array<uint64_t, 256>, 4> table{};
    for (uint32_t byte = 0; byte < 256; ++byte) {
      for (int bit = 31; bit >= 0; --bit) {
        uint64_t& places = table[bit / 8][byte];
        if ((byte >> bit % 8 & 1) != 0) places = places << 8 | bit;
      }
    }
    return table;
  }();

  alignas(64) uint8_t parts_[32 * turbo::kLanes];
};

}  // namespace cubelet::cpu
