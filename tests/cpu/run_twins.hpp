// Gives one turbo run to the GPU's packer and reader, and to the CPU's.
#pragma once

#include <array>
#include <cstring>
#include <vector>

#include "codec/blocks/block.hpp"
#include "codec/turbo/run_packer.hpp"
#include "codec/turbo/run_unpacker.hpp"

namespace cubelet::test {

struct PackedRun {
  turbo::RunEntry entry{};
  // As many as the entry says, so that a sanitizer sees a read past them.
  std::vector<uint32_t> words;

  bool operator==(const PackedRun& other) const {
    return entry.bits == other.entry.bits && words == other.words;
  }
};

using Plane = std::array<int16_t, kBlockRows>;

// `coefficient(cell, i)` gives 16 bits.
template <class Coefficient>
Plane plane_of(Coefficient coefficient) {
  Plane plane{};
  for (int at = 0; at < kBlockRows; ++at) {
    const int y = at / kEdge, x = at % kEdge;
    plane[at] = static_cast<int16_t>(coefficient(y / 4 * 4 + x / 8, y % 4 * 8 + x % 8));
  }
  return plane;
}

inline uint32_t& pair_at(turbo::CellPairs& pairs, int at) {
  const int y = at / kEdge, x = at % kEdge;
  return pairs[y % 4 * 4 + x % 8 / 2][y / 4 * 4 + x / 8];
}

inline PackedRun packed_as_on_a_gpu(const Plane& plane) {
  turbo::CellPairs pairs;
  for (int at = 0; at < kBlockRows; at += 2)
    std::memcpy(&pair_at(pairs, at), &plane[at], sizeof(uint32_t));
  std::vector<uint32_t> room(turbo::kRawRunWords);
  const turbo::RunEntry entry = turbo::pack_run(pairs, room.data());
  return {entry, {room.begin(), room.begin() + entry.words()}};
}

// These two run in the instruction set that Highway has chosen.
PackedRun packed_on_the_cpu(const Plane& plane);
bool unpack_on_the_cpu(const PackedRun& run, Plane& plane);

enum class Verdicts : uint8_t { kBothRead, kBothRefuse, kDiffer };

inline Verdicts read_both_ways(const PackedRun& run) {
  std::vector<uint32_t> room = run.words;
  room.resize(turbo::kRawRunWords, 0x5a5a5a5a);
  turbo::CellPairs pairs;
  Plane plane{};
  const bool is_sound = turbo::unpack_run(run.entry, room.data(), pairs);
  if (is_sound != unpack_on_the_cpu(run, plane)) return Verdicts::kDiffer;
  if (!is_sound) return Verdicts::kBothRefuse;
  for (int at = 0; at < kBlockRows; ++at) {
    if (plane[at] != static_cast<int16_t>(pair_at(pairs, at) >> 16 * (at % 2)))
      return Verdicts::kDiffer;
  }
  return Verdicts::kBothRead;
}

}  // namespace cubelet::test
