// Lists of places in a block. A byte holds the high part of each gap, and a field holds its low
// bits and the entry's number. The byte kLongGap only moves on, and its field is unused.
#pragma once

#include "codec/blocks/pool.hpp"
#include "codec/blocks/team.hpp"

namespace cubelet {

inline constexpr int kLongGap = 255;
inline constexpr int kMaxGapShift = 11;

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

// The set bits of a block's rows, made ready so that each row can find the one before its own.
class Marks {
 public:
  template <class Team>
  CUBELET_HOST_DEVICE Marks(Team& team, Shape shape, const uint32_t* rows)
      : shape_(shape), rows_(rows), planes_(team.notes().words + 2 * kBlockRows) {
    int count = 0;
    team.rows(kEdge, [&](int z) {
      uint32_t used = 0;
      team.lanes(kEdge, [&](int y) {
        count += count_ones(rows[z * kEdge + y]);
        used += (rows[z * kEdge + y] != 0 ? 1U : 0U) << y;
      });
      used = team.sum_of_lanes(used);
      if (team.is_first_lane()) planes_[z] = used;
    });
    count_ = team.sum(count);
  }

  [[nodiscard]] CUBELET_HOST_DEVICE int count() const { return count_; }
  // The position of the last one before the row, or -1.
  [[nodiscard]] CUBELET_HOST_DEVICE int before(int row) const {
    int z = row >> 5;
    uint32_t used = planes_[z] & ((1U << (row & 31)) - 1);
    while (used == 0 && z > 0) used = planes_[--z];
    const int last = z * kEdge + bit_length(used) - 1;
    return used == 0 ? -1 : last * kEdge + bit_length(rows_[last]) - 1;
  }
  // The values between that one and the row's first.
  [[nodiscard]] CUBELET_HOST_DEVICE int first_gap(int row, int before) const {
    return index_of(shape_, row * kEdge) + trailing_zeros(rows_[row]) -
           (before < 0 ? 0 : index_of(shape_, before) + 1);
  }

 private:
  Shape shape_;
  const uint32_t* rows_;
  uint32_t* planes_;  // a bit for each row that has any
  int count_;
};

// Lists the set bits of `rows` with number(position), which has `width` bits.
template <class Team, class Number>
CUBELET_HOST_DEVICE void write_list(Team& team, const Pool& pool, Shape shape, const uint32_t* rows,
                                    int list, int width, Number number, BlockCode& code) {
  const Marks marks(team, shape, rows);
  const int count = marks.count();
  const bool numbered = list < kNumberedLists;
  const int shift = numbered ? usual_gap_shift(shape, count) : 0;
  const int field_bits = numbered ? shift + width : 0;
  const int most = count + (static_cast<int>(shape.count()) >> shift) / kLongGap;
  const int field_words = divide_up(most * field_bits, 32);
  auto* fields = pool.take_for<uint32_t>(team, field_words + divide_up(most, 4));
  if (fields == nullptr) return;
  auto* gaps = reinterpret_cast<uint8_t*>(fields + field_words);
  team.items(field_words, [=](int i) { fields[i] = 0; });

  // Only this one can be long.
  const auto first_gap = [=](int row) { return marks.first_gap(row, marks.before(row)); };
  const int total = team.scan(
      kBlockRows,
      [=](int row) {
        return rows[row] == 0 ? 0 : count_ones(rows[row]) + (first_gap(row) >> shift) / kLongGap;
      },
      [=](int row, int at, int size) {
        if (size == 0) return;
        uint32_t left = rows[row];
        int gap = first_gap(row);
        for (; size > count_ones(left); --size, gap -= kLongGap << shift) gaps[at++] = kLongGap;
        for (int x = trailing_zeros(left);; x += gap + 1, ++at) {
          gaps[at] = static_cast<uint8_t>(gap >> shift);
          const uint64_t own = number(row * kEdge + x);
          const uint32_t low = gap & ((1U << shift) - 1);
          if (numbered) put_field(fields, at * field_bits, low | own << shift);
          if (field_bits > 64) put_field(fields, at * field_bits + 64, own >> (64 - shift));
          left &= left - 1;
          if (left == 0) break;
          gap = trailing_zeros(left) - x - 1;
        }
      });
  team.once([&] {
    code.pieces[kGapPiece + list] = {gaps, static_cast<uint32_t>(total)};
    if (!numbered) return;
    code.lists[list] = {static_cast<uint8_t>(shift), static_cast<uint8_t>(width)};
    code.pieces[kFieldPiece + list] = {reinterpret_cast<uint8_t*>(fields),
                                       divide_up<uint32_t>(total * field_bits, 8)};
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
