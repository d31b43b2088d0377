// Packs a run on the CPU, a cell to a vector. It writes what pack_run does.
#if defined(CUBELET_CPU_CELL_PACKER_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUBELET_CPU_CELL_PACKER_INL
#undef CUBELET_CPU_CELL_PACKER_INL
#else
#define CUBELET_CPU_CELL_PACKER_INL
#endif

#include <algorithm>

#include "codec/turbo/run_packer.hpp"
#include "cpu/turbo/cell_vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

// For raw runs, and for processors with no vectors.
CUBELET_RARE inline turbo::RunEntry pack_by_lanes(const int16_t* plane, uint32_t* run) {
  turbo::CellPairs pairs;
  for (int c = 0; c < turbo::kLanes; ++c) {
    for (int i = 0; i < kTurboCellValues / 2; ++i)
      memcpy(&pairs[i][c], plane + place_in_plane(c, 2 * i), sizeof(uint32_t));
  }
  return turbo::pack_run(pairs, run);
}

#if HWY_TARGET == HWY_SCALAR

inline turbo::RunEntry pack_cells(const int16_t* plane, uint32_t* run) {
  return pack_by_lanes(plane, run);
}

#else

class TurboPacker {
 public:
  explicit TurboPacker(const int16_t* plane) {
    alignas(64) uint32_t sums[kValues / 4];
    for (int at = 0; at < kValues; at += kCellValuesAtOnce) fold(plane, at, sums + at / 4);
    alignas(64) uint32_t by_group[kValues / 4];
    transpose<turbo::kLanes, kTurboCellGroups>(sums, by_group);
    turbo::each_lane([&](int c) {
      // As `fold` has left them.
      const auto sum_of = [&](int group) {
        return by_group[(group / 4 * 4 + group % 2 * 2 + group / 2 % 2) * turbo::kLanes + c];
      };
      turbo::choose_code(c, sum_of, choices_);
      depth_[c] = turbo::low_bits_of_head(choices_.heads[c]);
    });
  }

  // RunEntry::kRaw if the run has to be raw, and nothing is then written.
  turbo::RunEntry write(uint32_t* run) {
    const turbo::RunHead head(choices_.heads);
    if (head.most == turbo::kEmptyCell) return {0};
    if (head.most > turbo::kLargestHead) return {turbo::RunEntry::kRaw};
    uint64_t unary[turbo::kMostUnaryWords / 2 + 1];
    const uint32_t unary_words = join_unary_parts(unary);
    turbo::Lanes<uint32_t> place;
    const uint32_t first_unary =
        turbo::running_sum(head.words(), place, [&](int c) { return depth_[c]; });
    const uint32_t end = first_unary + unary_words;
    if (end >= turbo::kRawRunWords) return {turbo::RunEntry::kRaw};
    std::fill_n(run, turbo::kMostHeadWords, 0);
    head.put(choices_, run);
    put_bit_planes(static_cast<int>(turbo::low_bits_of_head(head.most)), place, run);
    memcpy(run + first_unary, unary, unary_words * sizeof *run);
    return head.entry(end);
  }

 private:
  static constexpr int kValues = kTurboCellValues * turbo::kLanes;
  static constexpr int kHalfCell = kTurboCellValues / 2;

  // Takes the values from `at` on, cell after cell. Each half of a cell gives the sums of its
  // groups 0, 2, 1 and 3.
  void fold(const int16_t* plane, int at, uint32_t* sums) {
    const hn::RebindToSigned<CellShorts> shorts;
    hn::Vec<CellLongs> pair_sums[2];
    for (int odd = 0; odd < 2; ++odd) {
      const int first = at % kTurboCellValues + odd * kTurboCellWidth;
      const auto values =
          load_blocks(shorts, plane + place_in_plane(at / kTurboCellValues, first), 2 * kEdge);
      const auto codes = hn::BitCast(CellShorts(), (values + values) ^ hn::ShiftRight<15>(values));
      hn::Store(codes, CellShorts(), codes_[odd] + at / 2);
      const auto pairs = hn::BitCast(CellWords(), codes);
      pair_sums[odd] = hn::BitCast(
          CellLongs(), (pairs & hn::Set(CellWords(), 0xffff)) + hn::ShiftRight<16>(pairs));
    }
    hn::Store(
        hn::OddEven(hn::BitCast(CellWords(), pair_sums[1] + hn::ShiftLeft<32>(pair_sums[1])),
                    hn::BitCast(CellWords(), pair_sums[0] + hn::ShiftRight<32>(pair_sums[0]))),
        CellWords(), sums);
  }

  // Eight bits of each code, from bit `skip` up.
  [[nodiscard]] hn::Vec<CellBytes> bytes_at(int at, int skip) const {
    alignas(16) static constexpr uint8_t kByRows[] = {0, 2, 4, 6, 8, 10, 12, 14,
                                                      1, 3, 5, 7, 9, 11, 13, 15};
    const auto even = hn::ShiftRightSame(hn::Load(CellShorts(), codes_[0] + at / 2), skip);
    const auto odd = hn::ShiftRightSame(hn::Load(CellShorts(), codes_[1] + at / 2), skip);
    const auto mixed = (even & hn::Set(CellShorts(), 0xff)) | hn::ShiftLeft<8>(odd);
    return hn::TableLookupBytes(hn::BitCast(CellBytes(), mixed),
                                hn::LoadDup128(CellBytes(), kByRows));
  }

  // For each half of a cell: its unary part, and the length of that.
  [[nodiscard]] hn::Vec<CellLongs> unary_parts_at(int at) const {
    const CellWords words;
    const CellLongs longs;
    const int cell = at / kTurboCellValues;
    const auto uppers = hn::BitCast(words, bytes_at(at, static_cast<int>(depth_[cell])));
    const auto left_out = uppers == hn::Set(words, left_out_group_[cell]);
    const auto one = hn::IfThenZeroElse(left_out, hn::Set(words, 1));
    // A byte for the place of each of a group's four ones.
    const auto places = uppers * hn::Set(words, 0x01010101) + hn::Set(words, 0x03020100);
    const auto byte = hn::Set(words, 0xff);
    const auto last = hn::ShiftRight<24>(places);
    const auto of_groups = one << (places & byte) | one << (hn::ShiftRight<8>(places) & byte) |
                           one << (hn::ShiftRight<16>(places) & byte) | one << last;
    const auto lower = hn::Set(longs, UINT32_MAX);
    auto bits = hn::BitCast(longs, of_groups);
    auto lengths = hn::BitCast(longs, hn::IfThenZeroElse(left_out, last + one));
    bits = (bits & lower) | hn::ShiftRight<32>(bits) << (lengths & lower);
    lengths = (lengths & lower) + hn::ShiftRight<32>(lengths);
    return hn::InterleaveLower(longs, bits | hn::ShiftRightLanes<1>(longs, bits) << lengths,
                               lengths + hn::ShiftRightLanes<1>(longs, lengths));
  }

  // Returns the count of words. Nothing that was joined is read back, and nothing branches.
  uint32_t join_unary_parts(uint64_t* joined) {
    turbo::each_lane(
        [&](int c) { left_out_group_[c] = choices_.heads[c] > turbo::kSparseCell ? ~0U : 0; });
    alignas(64) uint64_t halves[kValues / kHalfCell][2];
    for (int at = 0; at < kValues; at += kCellValuesAtOnce)
      hn::Store(unary_parts_at(at), CellLongs(), halves[at / kHalfCell]);
    uint64_t pending = 0;
    uint64_t at = 0;
    for (const auto& [bits, length] : halves) {
      const uint64_t end = at + length;
      joined[at / 64] = pending |= bits << at % 64;
      const uint64_t kept = ((at ^ end) / 64 & 1) - 1;
      pending = (pending & kept) | bits >> 1 >> (~at % 64);
      at = end;
    }
    joined[at / 64] = pending;
    return static_cast<uint32_t>(divide_up<uint64_t>(at, 32));
  }

  // Every cell writes as many planes as the deepest has. Those that it lacks are written over, by
  // lower planes of later cells or by the unary parts, or else lie past the run's end.
  void put_bit_planes(int deepest, const turbo::Lanes<uint32_t>& place, uint32_t* run) const {
    alignas(64) uint8_t bytes[kValues];
    for (int bit = deepest - 1; bit >= 0; --bit) {
      for (int at = 0; at < kValues && (bit == deepest - 1 || bit == 7); at += kCellValuesAtOnce)
        hn::Store(bytes_at(at, bit / 8 * 8), CellBytes(), bytes + at);
      const auto wanted = hn::Set(CellBytes(), 1 << bit % 8);
      CUBELET_UNROLL_4
      for (uint32_t at = 0; at < kValues; at += kCellValuesAtOnce) {
        uint8_t ones[8];
        hn::StoreMaskBits(CellBytes(), hn::TestBit(hn::Load(CellBytes(), bytes + at), wanted),
                          ones);
        auto* plane = reinterpret_cast<uint8_t*>(run + bit + place[at / kTurboCellValues]);
        memcpy(plane + at % kTurboCellValues / 8, ones, kCellValuesAtOnce / 8);
      }
    }
  }

  alignas(64) uint16_t codes_[2][kValues / 2];  // of the even rows, and of the odd ones
  turbo::CellCodes choices_;
  turbo::Lanes<uint32_t> depth_;
  turbo::Lanes<uint32_t> left_out_group_;  // zeros, or upper parts that no group has
};

// `run` has room for kRawRunWords and kMostPlanes more, and may be where the plane is.
inline turbo::RunEntry pack_cells(const int16_t* plane, uint32_t* run) {
  const turbo::RunEntry entry = TurboPacker(plane).write(run);
  return entry.bits == turbo::RunEntry::kRaw ? pack_by_lanes(plane, run) : entry;
}

#endif

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
