// Unpacks a run, and checks it.
#pragma once

#include "codec/turbo/runs.hpp"

namespace cubelet::turbo {

template <int kByte>
CUBELET_HOST_DEVICE void add_bit_planes(const uint32_t* run, const Lanes<uint32_t>& depth,
                                        const Lanes<uint32_t>& place, CellPairs& pairs) {
  each_lane([&](int c) {
    uint32_t words[8];
    CUBELET_UNROLL
    for (uint32_t bit = 8 * kByte; bit < 8 * kByte + 8; ++bit)
      words[bit % 8] = bit < depth[c] ? (run + place[c])[bit] : 0;
    turn_bytes(words);
    CUBELET_UNROLL
    for (int i = 0; i < 4; ++i) {
      exchange_fields<16>(words[2 * i], words[2 * i + 1]);
      uint32_t rows[4] = {};
      rows[kByte] = words[2 * i];
      rows[2 + kByte] = words[2 * i + 1];
      exchange_fields<8>(rows[0], rows[1]);
      exchange_fields<8>(rows[2], rows[3]);
      CUBELET_UNROLL
      for (int row = 0; row < 4; ++row) pairs[4 * row + i][c] |= rows[row];
    }
  });
}

// Sets `start` to the bit after the first `before` ones of the `count` words at `first`, which is
// where a cell's unary part begins. If there are fewer ones, it is some bit of the run's room.
CUBELET_HOST_DEVICE void find_unary_starts(const uint32_t* run, uint32_t first, uint32_t count,
                                           const Lanes<uint32_t>& before, Lanes<uint32_t>& start) {
  const auto word_at = [=](uint32_t i) { return i < count ? run[first + i] : 0; };
#ifdef __CUDA_ARCH__
  Lanes<uint32_t> ones;
  running_sum(0, ones, [&](int c) {
    return ones_in(word_at(4 * c)) + ones_in(word_at(4 * c + 1)) + ones_in(word_at(4 * c + 2)) +
           ones_in(word_at(4 * c + 3));
  });
  int lane = 0;
  CUBELET_UNROLL
  for (int span = 16; span > 0; span /= 2) lane += ones.of(lane + span) < before.own ? span : 0;
  uint32_t wanted = before.own - ones.of(lane);
  uint32_t at = 4 * lane;
  uint32_t word = word_at(at);
  CUBELET_UNROLL
  for (int i = 0; i < 3; ++i) {
    if (ones_in(word) >= wanted) break;
    wanted -= ones_in(word);
    word = word_at(++at);
  }
  uint32_t bit = 0;
  CUBELET_UNROLL
  for (int span = 16; span > 0; span /= 2)
    bit += ones_in(word << (32 - bit - span)) < wanted ? span : 0;
  start.own = 32 * first + (before.own == 0 ? 0 : 32 * min(at, count) + bit + 1);
#else
  // Cells hold whole groups, so each word notes itself for the next eight groups' last ones.
  uint8_t word_of_group[kLanes * 8 + 8] = {};
  uint16_t ones_before[kMostUnaryWords + 1];
  uint32_t ones = 0;
  for (uint32_t i = 0; i <= count; ++i) {
    memset(word_of_group + min(ones / 4, kLanes * 8U), static_cast<int>(i), 8);
    ones_before[i] = static_cast<uint16_t>(ones);
    ones += ones_in(word_at(i));
  }
  Lanes<uint32_t> word, wanted;
  each_lane_in_turn([&](int c) {
    const uint32_t at = word_of_group[max(before[c] / 4, 1U) - 1];
    word[c] = run[first + at];
    wanted[c] = before[c] - ones_before[at];
    start[c] = 32 * at;
  });
  each_lane([&](int c) {
    uint32_t sums[5] = {word[c]};  // of fields of 1, 2, 4, 8 and 16 bits
    CUBELET_UNROLL
    for (int i = 0; i < 4; ++i) {
      const uint32_t even = ~0U / ((1U << (1 << i)) + 1);
      sums[i + 1] = (sums[i] & even) + (sums[i] >> (1 << i) & even);
    }
    uint32_t bit = 0;
    uint32_t left = wanted[c];
    CUBELET_UNROLL
    for (int i = 4; i >= 0; --i) {
      const uint32_t passed = sums[i] >> bit & ((1U << (1 << i)) - 1);
      const uint32_t passes = passed < left ? ~0U : 0;
      bit += passes & 1U << i;
      left -= passes & passed;
    }
    start[c] = 32 * first + (before[c] == 0 ? 0 : start[c] + bit + 1);
  });
#endif
}

// Adds the upper parts, and returns whether they fill the run from word `first` to its `end`.
CUBELET_HOST_DEVICE bool add_unary_parts(const uint32_t* run, uint32_t first, uint32_t end,
                                         const Lanes<uint32_t>& depth,
                                         const Lanes<uint32_t>& groups, CellPairs& pairs) {
  Lanes<uint32_t> before, at;
  running_sum(0, before, [&](int c) { return 4 * ones_in(groups[c]); });
  find_unary_starts(run, first, end - first, before, at);
  Lanes<uint32_t> largest{}, fewest;
  each_lane([&](int c) { fewest[c] = 32; });
  CUBELET_UNROLL
  for (int group = 0; group < 8; ++group) {
    Lanes<uint64_t> near;
    each_lane([&](int c) {
      const uint32_t* words = run + min(at[c] / 32, kRawRunWords - 2);
      near[c] = words[0] | uint64_t{words[1]} << 32;
    });
    each_lane([&](int c) {
      const bool is_coded = (groups[c] & 1U << group) != 0;
      uint32_t bits =
          bits_from(static_cast<uint32_t>(near[c]), static_cast<uint32_t>(near[c] >> 32), at[c]);
      bits = is_coded ? bits : 15;
      // Taking 1 off turns the lowest one into a zero, and the zeros below it into ones. So each of
      // these counts is a value's upper part more than the one before it.
      uint32_t counts[5] = {ones_in(bits) - 1};
      fewest[c] = min(fewest[c], counts[0] + 1);
      CUBELET_UNROLL
      for (int i = 1; i < 5; ++i) {
        counts[i] = ones_in(bits - 1);
        bits &= bits - 1;
      }
      at[c] += is_coded ? counts[4] - counts[0] + 4 : 0;
      CUBELET_UNROLL
      for (int i = 0; i < 2; ++i) {
        const uint32_t* own = counts + 2 * i;
        const uint32_t uppers =
            add_multiple(own[2], 0x10000, add_multiple(own[1], 0xffff0001, 0 - own[0]));
        largest[c] |= uppers;
        pairs[2 * group + i][c] = add_multiple(uppers, 1U << depth[c], pairs[2 * group + i][c]);
      }
    });
  }
  const uint32_t last = most_of_lanes([&](int c) {
    const bool overflows = CUBELET_EITHER(
        ((largest[c] | largest[c] >> 16) & 0xffff) << depth[c] > 0xffff, fewest[c] < 4);
    return overflows ? ~0U / 2 : at[c];
  });
  return divide_up(last, 32U) == end;
}

// From two codes to their coefficients.
CUBELET_HOST_DEVICE uint32_t unfolded_pair(uint32_t pair) {
  return (pair >> 1 & 0x7fff7fff) ^ signs_of_pair(pair << 15);
}

// Where the parts of a packed run lie, in words.
struct RunLayout {
  Lanes<uint32_t> depth;   // the count of low bits
  Lanes<uint32_t> groups;  // a bit for each that is coded
  Lanes<uint32_t> place;   // of the planes of low bits
  uint32_t deepest;
  uint32_t first_unary;

  // False unless they lie within the run.
  CUBELET_HOST_DEVICE bool read(RunEntry entry, const uint32_t* run) {
    Lanes<uint32_t> heads;
    each_lane([&](int c) { heads[c] = entry.least_head(); });
    CUBELET_UNROLL
    for (uint32_t bit = 0; bit < kMostHeadBits; ++bit) {
      const uint32_t word = bit < entry.head_bits() ? run[bit] : 0;
      each_lane([&](int c) { heads[c] += (word >> c & 1) << bit; });
    }
    const uint32_t most = most_of_lanes([&](int c) { return heads[c]; });
    if (entry.head_bits() > kMostHeadBits || most > kLargestHead) return false;
    each_lane([&](int c) {
      depth[c] = low_bits_of_head(heads[c]);
      groups[c] = heads[c] == kEmptyCell ? 0 : 0xff;
    });
    const uint32_t sparse = lanes_where([&](int c) { return heads[c] == kSparseCell; });
    if (sparse != 0) {
      const auto* bytes = reinterpret_cast<const uint8_t*>(run + entry.head_bits());
      Lanes<uint32_t> given;
      each_lane_in_turn([&](int c) { given[c] = bytes[ones_in(sparse & first_bits(c))]; });
      each_lane([&](int c) { groups[c] = heads[c] == kSparseCell ? given[c] : groups[c]; });
    }
    const uint32_t first_plane = entry.head_bits() + divide_up(ones_in(sparse), 4U);
    first_unary = running_sum(first_plane, place, [&](int c) { return depth[c]; });
    deepest = low_bits_of_head(most);
    return entry.words() - first_unary <= kMostUnaryWords;
  }
};

// kRawRunWords can be read at `run`, whatever its size. Returns false if it is malformed.
CUBELET_HOST_DEVICE bool unpack_run(RunEntry entry, const uint32_t* run, CellPairs& pairs) {
  bool is_sound = true;
  if (entry.bits == RunEntry::kRaw) {
    CUBELET_UNROLL
    for (int i = 0; i < 16; ++i) each_lane([&](int c) { pairs[i][c] = run[i * kLanes + c]; });
  } else {
    CUBELET_UNROLL
    for (int i = 0; i < 16; ++i) each_lane([&](int c) { pairs[i][c] = 0; });
    if (entry.bits == 0) return true;
    RunLayout layout;
    if (!layout.read(entry, run)) return false;
    const auto& [depth, groups, place, deepest, first_unary] = layout;
    if (deepest > 0) add_bit_planes<0>(run, depth, place, pairs);
    if (deepest > 8) add_bit_planes<1>(run, depth, place, pairs);
    is_sound = add_unary_parts(run, first_unary, entry.words(), depth, groups, pairs);
  }
  CUBELET_UNROLL
  for (int i = 0; i < 16; ++i) each_lane([&](int c) { pairs[i][c] = unfolded_pair(pairs[i][c]); });
  return is_sound;
}

}  // namespace cubelet::turbo
