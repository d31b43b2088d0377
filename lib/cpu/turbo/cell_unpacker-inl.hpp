// Unpacks a run on the CPU, a cell to a vector. It gives what unpack_run does.
#if defined(CUBELET_CPU_CELL_UNPACKER_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUBELET_CPU_CELL_UNPACKER_INL
#undef CUBELET_CPU_CELL_UNPACKER_INL
#else
#define CUBELET_CPU_CELL_UNPACKER_INL
#endif

#include <algorithm>
#include <bit>

#include "codec/turbo/run_unpacker.hpp"
#include "cpu/turbo/cell_vectors-inl.hpp"
#include "cpu/turbo/unary_parts.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

// For raw runs, and for processors with no vectors.
CUBELET_RARE inline bool unpack_by_lanes(turbo::RunEntry entry, const uint32_t* words,
                                         int16_t* plane) {
  uint32_t run[turbo::kRawRunWords] = {};
  std::copy_n(words, entry.words(), run);
  turbo::CellPairs pairs;
  if (!turbo::unpack_run(entry, run, pairs)) return false;
  for (int c = 0; c < turbo::kLanes; ++c) {
    for (int i = 0; i < kTurboCellValues / 2; ++i)
      memcpy(plane + place_in_plane(c, 2 * i), &pairs[i][c], sizeof(uint32_t));
  }
  return true;
}

#if HWY_TARGET == HWY_SCALAR

inline bool unpack_cells(turbo::RunEntry entry, const uint32_t* words, int16_t* plane) {
  return unpack_by_lanes(entry, words, plane);
}

#else

inline constexpr uint32_t kTurboRunGroups = kTurboCellGroups * turbo::kLanes;

// For each set of a cell's groups, how many of them come before each group.
inline constexpr auto kRanksOfGroups = [] {
  std::array<std::array<uint8_t, kTurboCellGroups>, 1 << kTurboCellGroups> table{};
  for (uint32_t groups = 0; groups < table.size(); ++groups) {
    for (int group = 0; group < kTurboCellGroups; ++group)
      table[groups][group] = std::popcount(groups & ((1U << group) - 1));
  }
  return table;
}();

// Puts zeros for the groups that are not coded. Those cannot be foreseen, so nothing branches.
HWY_INLINE void spread_groups(const turbo::RunLayout& layout, const uint32_t* coded,
                              uint32_t* spread) {
  using D = CellWords;
  constexpr int kWidth = hn::MaxLanes(D());
  for (int c = 0; c < turbo::kLanes; ++c) {
    for (int first = 0; first < kTurboCellGroups; first += kWidth, spread += kWidth) {
      const uint64_t groups = layout.groups[c] >> first & ((1U << kWidth) - 1);
      const auto ranks = hn::LoadU(hn::Rebind<uint8_t, D>(), kRanksOfGroups[groups].data());
      const auto moved = hn::TableLookupLanes(hn::LoadU(D(), coded),
                                              hn::IndicesFromVec(D(), hn::PromoteTo(D(), ranks)));
      const auto is_coded = hn::LoadMaskBits(D(), reinterpret_cast<const uint8_t*>(&groups));
      hn::Store(hn::IfThenElseZero(is_coded, moved), D(), spread);
      coded += std::popcount(groups);
    }
  }
}

// The bits at `places` change places with those kSpan further up.
template <int kSpan>
HWY_INLINE hn::Vec<CellLongs> exchanged(hn::Vec<CellLongs> bits, uint64_t places) {
  const auto changes = (bits ^ hn::ShiftRight<kSpan>(bits)) & hn::Set(CellLongs(), places);
  return bits ^ changes ^ hn::ShiftLeft<kSpan>(changes);
}

// A byte for each of a cell's values from `first` on, of its bits in the eight planes before `end`.
HWY_INLINE hn::Vec<CellBytes> bytes_of_planes(const uint32_t* end, int first) {
  // Each block of 16 bytes takes two rows, from four planes.
  alignas(32) static constexpr uint8_t kPicks[kTurboCellValues] = {
      0, 4, 8, 12, 1, 5, 9, 13, 0, 0, 0, 0, 0, 0, 0, 0, 2, 6, 10, 14, 3, 7, 11, 15};
  const CellWords words;
  const auto rows_of = [&](const uint32_t* planes) HWY_ATTR {
    const auto four = hn::LoadDup128(CellBytes(), reinterpret_cast<const uint8_t*>(planes));
    return hn::BitCast(words, hn::TableLookupBytes(four, hn::Load(CellBytes(), kPicks + first)));
  };
  auto rows =
      hn::BitCast(CellLongs(), hn::InterleaveLower(words, rows_of(end - 8), rows_of(end - 4)));
  rows = exchanged<7>(rows, 0x00aa00aa00aa00aa);
  rows = exchanged<14>(rows, 0x0000cccc0000cccc);
  return hn::BitCast(CellBytes(), exchanged<28>(rows, 0x00000000f0f0f0f0));
}

// From a cell's upper parts, and the `depth` planes of low bits before `end`. It reads kPlanes
// words there, which are no fewer, and shifts out those that are not its own.
template <int kPlanes>
HWY_INLINE void join_cell(const uint8_t* uppers, const uint32_t* end, int depth, int16_t* corner) {
  const CellShorts shorts;
  for (int first = 0; first < kTurboCellValues; first += kCellValuesAtOnce) {
    const auto zeros = hn::Zero(CellBytes());
    const auto upper = hn::LoadU(CellBytes(), uppers + first);
    const auto middle = kPlanes > 0 ? bytes_of_planes(end, first) : zeros;
    const auto lower = kPlanes > 8 ? bytes_of_planes(end - 8, first) : zeros;
    CUBELET_UNROLL
    for (int odd = 0; odd < 2; ++odd) {
      const auto joined = [&](auto low, auto high) HWY_ATTR {
        return odd == 0 ? hn::ZipLower(shorts, low, high) : hn::ZipUpper(shorts, low, high);
      };
      auto codes = joined(upper, zeros);
      if (kPlanes > 8 && depth > 8) {
        codes = hn::ShiftLeftSame(joined(middle, upper), depth - 8) |
                hn::ShiftRightSame(joined(lower, zeros), 16 - depth);
      } else if (kPlanes > 0) {
        codes = hn::ShiftRightSame(joined(middle, upper), 8 - depth);
      }
      const auto signs = hn::Zero(shorts) - (codes & hn::Set(shorts, 1));
      store_blocks(
          shorts, hn::ShiftRight<1>(codes) ^ signs,
          reinterpret_cast<uint16_t*>(corner) + place_in_plane(0, first + odd * kTurboCellWidth),
          2 * kEdge);
    }
  }
}

// No cell has more than kPlanes planes. False if a code would pass 16 bits.
template <int kPlanes>
HWY_INLINE bool join_cells(const turbo::RunLayout& layout, const uint8_t* uppers,
                           const uint32_t* run, int16_t* plane) {
  for (int band = 0; band < turbo::kLanes; band += 4, plane += place_in_plane(4, 0)) {
    CUBELET_UNROLL
    for (int i = 0; i < 4; ++i, uppers += kTurboCellValues) {
      const uint32_t depth = layout.depth[band + i];
      if (kPlanes > 8 && depth > UnaryParts::kSafeDepth &&
          *std::max_element(uppers, uppers + kTurboCellValues) << depth > UINT16_MAX)
        return false;
      join_cell<kPlanes>(uppers, run + layout.place[band + i] + depth, static_cast<int>(depth),
                         plane + place_in_plane(i, 0));
    }
  }
  return true;
}

// It reads only the run's own words. False if they are malformed.
HWY_INLINE bool unpack_cells(turbo::RunEntry entry, const uint32_t* words, int16_t* plane) {
  if (entry.bits == turbo::RunEntry::kRaw) return unpack_by_lanes(entry, words, plane);
  if (entry.bits == 0) {
    std::fill_n(plane, kBlockRows, 0);
    return true;
  }
  uint32_t room[kMostPlanes + turbo::kRawRunWords];
  uint32_t* const run = room + kMostPlanes;
  std::fill_n(room, kMostPlanes + turbo::kMostHeadWords, 0);
  std::copy_n(words, entry.words(), run);
  turbo::RunLayout layout;
  if (!layout.read(entry, run)) return false;
  const uint32_t group_count =
      turbo::sum_of_lanes([&](int c) { return turbo::ones_in(layout.groups[c]); });
  UnaryParts unary;
  if (!unary.read({run + layout.first_unary, run + entry.words()}, group_count)) return false;
  const uint8_t* uppers = unary.parts();
  alignas(64) uint32_t spread[kTurboRunGroups];
  if (group_count < kTurboRunGroups) {
    spread_groups(layout, reinterpret_cast<const uint32_t*>(uppers), spread);
    uppers = reinterpret_cast<const uint8_t*>(spread);
  }
  if (layout.deepest == 0) return join_cells<0>(layout, uppers, run, plane);
  if (layout.deepest <= 8) return join_cells<8>(layout, uppers, run, plane);
  return join_cells<kMostPlanes>(layout, uppers, run, plane);
}

#endif

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
