// The list of nudges, which is a tenth of a usual brick. They come in clusters of one sign, so a
// byte holds a short gap whole, with whether the sign changes. Of a longer gap it holds the first
// two bits, and the rest go in the block's tails.
#pragma once

#include "codec/blocks/lists.hpp"

namespace cubelet {

inline constexpr int kShortGaps = 36;  // which reach the row before
inline constexpr int kMostGapBits = 13;

// For a byte that is too large, it is more than kMostGapBits.
CUBELET_HOST_DEVICE int low_gap_bits(int byte) {
  return byte / 2 < kShortGaps ? 0 : (byte / 2 - kShortGaps) / 2 + 1;
}

struct NudgeGap {
  int bucket;
  int low_width = 0;
  uint32_t low = 0;

  CUBELET_HOST_DEVICE explicit NudgeGap(int gap) : bucket(gap) {
    if (gap < kShortGaps) return;
    const auto past = static_cast<uint32_t>(gap - kEdge);
    low_width = bit_length(past) - 2;
    low = past & ((1U << low_width) - 1);
    bucket = kShortGaps + 2 * (low_width - 1) + static_cast<int>(past >> low_width & 1);
  }
};

// Returns the count of bytes in its low half, and of low bits in the high. A Team that is kSolo has
// one of its own, which takes the shape for the marks.
template <class Team>
CUBELET_HOST_DEVICE int put_nudges(Team& team, const Marks marks, const uint32_t* rows,
                                   const uint32_t* falling, uint8_t* bytes, uint32_t* lows) {
  return team.scan(
      kBlockRows,
      [=](int row) {
        if (rows[row] == 0) return 0;
        return count_ones(rows[row]) +
               (NudgeGap(marks.first_gap(row, marks.before(row))).low_width << 16);
      },
      [=](int row, int before, int size) {
        if (size == 0) return;
        const int last = marks.before(row);
        const NudgeGap first(marks.first_gap(row, last));
        put_field(lows, before >> 16, first.low);
        uint8_t* out = bytes + (before & 0xffff);
        const uint32_t signs = falling[row];
        uint32_t sign = last < 0 ? 0 : falling[last >> 5] >> (last & 31);
        uint32_t left = rows[row];
        for (int end = trailing_zeros(left) - first.bucket; left != 0; left &= left - 1) {
          const int x = trailing_zeros(left);
          *out++ = static_cast<uint8_t>(2 * (x - end) + ((sign ^ signs >> x) & 1));
          sign = signs >> x;
          end = x + 1;
        }
      });
}

// Where `falling` is set, a nudge is downward.
template <class Team>
CUBELET_HOST_DEVICE void write_nudges(Team& team, const Pool& pool, Shape shape,
                                      const uint32_t* rows, const uint32_t* falling,
                                      BlockCode& code) {
  const Marks marks(team, shape, rows);
  const int low_words = divide_up(min(marks.count(), int{kBlockRows}) * kMostGapBits, 32);
  auto* lows = pool.take_for<uint32_t>(team, low_words + divide_up(marks.count(), 4));
  if (lows == nullptr) return;
  auto* bytes = reinterpret_cast<uint8_t*>(lows + low_words);
  team.items(low_words, [=](int i) { lows[i] = 0; });
  int total = 0;
  if constexpr (Team::kSolo) {
    total = team.put_nudges(shape, rows, falling, bytes, lows);
  } else {
    total = put_nudges(team, marks, rows, falling, bytes, lows);
  }
  team.once([&] {
    code.pieces[kGapPiece + int{kNudgeList}] = {bytes, static_cast<uint32_t>(total & 0xffff)};
    code.pieces[kTailPiece] = {reinterpret_cast<uint8_t*>(lows),
                               divide_up<uint32_t>(total >> 16, 8)};
  });
}

// Calls use(position, is_downward) for each. False if they do not fit the block or the tails.
template <class Team, class Use>
CUBELET_HOST_DEVICE bool read_nudges(Team& team, Shape shape, Span bytes, Span tails, Use use) {
  const auto count = static_cast<int>(shape.count());
  uint32_t* steps = team.notes().words;  // twice the way from the last one, and the sign
  uint32_t low_bits_used = 0;
  int end = 0;
  int flips = 0;
  for (uint32_t first = 0; first < bytes.size && end <= count; first += kBlockColumns) {
    const auto round = static_cast<int>(min<uint32_t>(bytes.size - first, kBlockColumns));
    const int sums = team.scan(
        round,
        [=](int i) {
          const int byte = bytes.data[first + i];
          return (byte & 1) + (min(low_gap_bits(byte), int{kMostGapBits}) << 16);
        },
        [=](int i, int before, int size) {
          const int byte = bytes.data[first + i];
          const uint32_t at = low_bits_used + (before >> 16);
          const int width = size >> 16;
          uint32_t gap = byte / 2;
          if (low_gap_bits(byte) > kMostGapBits || at + width > 8 * tails.size) {
            gap = count;
          } else if (width > 0) {
            gap = kEdge + ((2 + gap % 2) << width) +
                  static_cast<uint32_t>(get_field(tails.data, at, width));
          }
          steps[i] = 2 * (gap + 1) + ((flips + before + size) & 1);
        });
    low_bits_used += sums >> 16;
    flips += sums & 1;
    end += team.scan(
        round, [=](int i) { return static_cast<int>(steps[i] / 2); },
        [=](int i, int before, int size) {
          const int index = end + before + size - 1;
          if (index < count) use(position_of(shape, index), (steps[i] & 1) != 0);
        });
  }
  return end <= count && divide_up(low_bits_used, 8U) == tails.size;
}

}  // namespace cubelet
