// Gives one turbo run to the GPU's reader and to the CPU's.
#pragma once

#include <vector>

#include "codec/turbo/run_packer.hpp"
#include "cpu/turbo/turbo_runs-inl.hpp"

namespace cubelet::test {

struct PackedRun {
  turbo::RunEntry entry{};
  std::vector<uint32_t>
      words;  // as many as the entry says, so that a sanitizer sees a read past them
};

// `coefficient(cell, i)` gives 16 bits.
template <class Coefficient>
PackedRun packed_run(Coefficient coefficient) {
  turbo::CellPairs pairs;
  for (int c = 0; c < turbo::kLanes; ++c) {
    for (int i = 0; i < 16; ++i) {
      const uint32_t first = static_cast<uint16_t>(coefficient(c, 2 * i));
      pairs[i][c] = first | uint32_t{static_cast<uint16_t>(coefficient(c, 2 * i + 1))} << 16;
    }
  }
  std::vector<uint32_t> room(turbo::kRawRunWords + turbo::kLanes);
  const turbo::RunEntry entry = turbo::pack_run(pairs, room.data());
  return {entry, {room.begin(), room.begin() + entry.words()}};
}

enum class Verdicts : uint8_t { kBothRead, kBothRefuse, kDiffer };

// For an entry that is neither 0 nor raw.
inline Verdicts read_both_ways(const PackedRun& run) {
  std::vector<uint32_t> room = run.words;
  room.resize(turbo::kRawRunWords, 0x5a5a5a5a);
  turbo::CellPairs pairs;
  std::vector<int16_t> plane(kBlockRows);
  const bool is_sound = turbo::unpack_run(run.entry, room.data(), pairs);
  if (is_sound != cpu::HWY_NAMESPACE::unpack_cells(run.entry, run.words.data(), plane.data()))
    return Verdicts::kDiffer;
  if (!is_sound) return Verdicts::kBothRefuse;
  for (int at = 0; at < kBlockRows; ++at) {
    const int y = at / kEdge, x = at % kEdge;
    const uint32_t pair = pairs[y % 4 * 4 + x % 8 / 2][y / 4 * 4 + x / 8];
    if (plane[at] != static_cast<int16_t>(pair >> 16 * (x % 2))) return Verdicts::kDiffer;
  }
  return Verdicts::kBothRead;
}

}  // namespace cubelet::test
