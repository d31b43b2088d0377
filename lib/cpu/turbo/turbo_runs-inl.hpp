// Unpacks a run on the CPU, a cell to a vector. It gives what unpack_run does, which takes a cell
// to a lane: that suits a GPU, but has a CPU gather every word.
#if defined(CUBELET_CPU_TURBO_RUNS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUBELET_CPU_TURBO_RUNS_INL
#undef CUBELET_CPU_TURBO_RUNS_INL
#else
#define CUBELET_CPU_TURBO_RUNS_INL
#endif

#include <bit>

#include "codec/turbo/run_unpacker.hpp"
#include "cpu/turbo/unary_parts.hpp"
#include "cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

inline constexpr int kTurboCellValues = 32;
inline constexpr int kTurboCellGroups = kTurboCellValues / 4;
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
  using D = hn::CappedTag<uint32_t, kTurboCellGroups>;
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

// From a cell's upper parts and the `depth` planes of its low bits. It takes the turns of the run's
// deepest cell, so that the processor can foresee their end.
HWY_INLINE void join_cell(const uint8_t* uppers, const uint32_t* planes, uint32_t depth,
                          uint32_t deepest, uint16_t* values) {
  using D = hn::CappedTag<uint16_t, kTurboCellValues>;
  constexpr int kWidth = hn::MaxLanes(D());
  constexpr int kParts = kTurboCellValues / kWidth;
  hn::Vec<D> codes[kParts];
  for (ptrdiff_t part = 0; part < kParts; ++part) {
    const auto bytes = hn::LoadU(hn::Rebind<uint8_t, D>(), uppers + part * kWidth);
    codes[part] = hn::ShiftLeftSame(hn::PromoteTo(D(), bytes), static_cast<int>(depth));
  }
  // Past its own depth, a cell reads the word before its planes' end again, with no weight. There
  // is one, since a run whose depths differ starts with its heads.
  auto weight = hn::Set(D(), 1);
  const auto own_bits = hn::Set(D(), static_cast<uint16_t>((1U << depth) - 1));
  const int last = static_cast<int>(depth) - 1;
  for (int bit = 0; bit < static_cast<int>(deepest); ++bit, weight = hn::Add(weight, weight)) {
    for (int part = 0; part < kParts; ++part) {
      const uint64_t bits = planes[std::min(bit, last)] >> part * kWidth;
      const auto ones = hn::LoadMaskBits(D(), reinterpret_cast<const uint8_t*>(&bits));
      codes[part] = hn::Or(codes[part], hn::IfThenElseZero(ones, hn::And(weight, own_bits)));
    }
  }
  for (ptrdiff_t part = 0; part < kParts; ++part) {
    const auto signs = hn::Sub(hn::Zero(D()), hn::And(codes[part], hn::Set(D(), 1)));
    hn::Store(hn::Xor(hn::ShiftRight<1>(codes[part]), signs), D(), values + part * kWidth);
  }
}

// For an entry that is not raw. It reads only the run's own words. False if they are malformed.
HWY_INLINE bool unpack_cells(turbo::RunEntry entry, const uint32_t* run, int16_t* plane) {
  constexpr ptrdiff_t kRowValues = 8;
  uint32_t head[turbo::kMostHeadWords] = {};
  std::copy_n(run, std::min(entry.words(), turbo::kMostHeadWords), head);
  turbo::RunLayout layout;
  if (!layout.read(entry, head)) return false;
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
  for (int c = 0; c < turbo::kLanes; ++c, uppers += kTurboCellValues) {
    const uint32_t depth = layout.depth[c];
    if (depth > UnaryParts::kSafeDepth &&
        *std::max_element(uppers, uppers + kTurboCellValues) << depth > UINT16_MAX)
      return false;
    alignas(64) uint16_t values[kTurboCellValues];
    join_cell(uppers, run + layout.place[c], depth, layout.deepest, values);
    int16_t* corner = plane + (c / 4 * 4 * kEdge + c % 4 * kRowValues);
    for (ptrdiff_t y = 0; y < 4; ++y)
      memcpy(corner + y * kEdge, values + y * kRowValues, kRowValues * sizeof *values);
  }
  return true;
}

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
