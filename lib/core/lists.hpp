// Lists of places in a block. A byte holds the high part of each gap, and a field holds its low
// bits and the entry's number. The byte kLongGap only moves on, and its field is unused.
#pragma once

#include "core/pool.hpp"
#include "core/team.hpp"

namespace cubelet {

inline constexpr int kLongGap = 255;
inline constexpr int kMaxGapShift = 11;
inline constexpr int kMaxListBytes = kBlockValues;

// Gaps count the block's own values; positions count a whole tile's.
CUBELET_HOST_DEVICE int index_of(Shape shape, int position) {
  const auto [z, y, x] = place_of(position);
  return (z * shape.y + y) * shape.x + x;
}

CUBELET_HOST_DEVICE int position_of(Shape shape, int index) {
  if (shape.y == kEdge && shape.x == kEdge) return index;
  const int row = index / shape.x;
  return (row / shape.y * kEdge + row % shape.y) * kEdge + index % shape.x;
}

// Leaves the high parts of about one size in every block.
CUBELET_HOST_DEVICE int usual_gap_shift(Shape shape, int entry_count) {
  return max(bit_length(static_cast<int>(shape.count()) / max(entry_count, 1)) - 5, 0);
}

// Lists the set bits of `rows` with number(position), which has `width` bits.
template <class Team, class Number>
CUBELET_HOST_DEVICE void write_list(Team& team, const Pool& pool, Shape shape, const uint32_t* rows,
                                    int list, int width, Number number, BlockCode& code) {
  auto* positions = reinterpret_cast<uint16_t*>(team.spare(kOddsSpare));
  const int count = team.scan(
      kBlockRows, [=](int row) { return count_ones(rows[row]); },
      [=](int row, int before, int) {
        for (uint32_t left = rows[row]; left != 0; left &= left - 1) {
          positions[before++] = static_cast<uint16_t>(row * kEdge + trailing_zeros(left));
        }
      });
  const bool numbered = list < kNumberedLists;
  const int shift = numbered ? usual_gap_shift(shape, count) : 0;
  const auto gap = [=](int i) {
    return index_of(shape, positions[i]) - (i > 0 ? index_of(shape, positions[i - 1]) + 1 : 0);
  };
  const auto byte_count = [=](int i) { return (gap(i) >> shift) / kLongGap + 1; };
  int total = 0;
  team.items(count, [&](int i) { total += byte_count(i); });
  total = team.sum(total);
  uint8_t* gaps = team.share([&] {
    if (numbered) code.lists[list] = {static_cast<uint8_t>(shift), static_cast<uint8_t>(width)};
    code.pieces[kGapPiece + list] = {pool.take<uint8_t>(total), static_cast<uint32_t>(total)};
    return code.pieces[kGapPiece + list].data;
  });
  const int field_bits = shift + width;
  uint32_t* fields =
      numbered ? take_fields(team, pool, total * field_bits, code.pieces[kFieldPiece + list])
               : nullptr;
  if (gaps == nullptr) return;
  team.scan(count, byte_count, [=](int i, int at, int size) {
    for (; size > 1; --size) gaps[at++] = kLongGap;
    gaps[at] = static_cast<uint8_t>((gap(i) >> shift) % kLongGap);
    if (fields == nullptr) return;
    put_field(fields, at * field_bits, low_bits(gap(i), shift));
    put_field(fields, at * field_bits + shift, number(positions[i]));
  });
}

// Calls use(position, number) for each entry. False if one lies outside the block.
template <class Team, class Use>
CUBELET_HOST_DEVICE bool read_list(Team& team, Shape shape, const BlockCode& code, int list,
                                   Use use) {
  const Span gaps = code.pieces[kGapPiece + list];
  if (gaps.size == 0) return true;
  const bool numbered = list < kNumberedLists;
  const int shift = numbered ? code.lists[list].shift : 0;
  const int width = numbered ? code.lists[list].width : 0;
  const uint8_t* fields = numbered ? code.pieces[kFieldPiece + list].data : gaps.data;
  const auto count = static_cast<int>(shape.count());
  const int end = team.scan(
      static_cast<int>(gaps.size),
      [=](int i) {
        const int high = gaps.data[i];
        const auto low = static_cast<int>(get_field(fields, i * (shift + width), shift));
        return min((high << shift) + (high == kLongGap ? 0 : low + 1), count + 1);
      },
      [=](int i, int before, int size) {
        if (gaps.data[i] == kLongGap || before + size > count) return;
        use(position_of(shape, before + size - 1),
            get_field(fields, i * (shift + width) + shift, width));
      });
  return end <= count;
}

}  // namespace cubelet
