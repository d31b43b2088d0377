// Packs a plane of coefficients into a run of words, and back. A lane owns one cell of 4 rows and
// 8 columns, as 16 pairs, and gives it a Rice code of its own.
#pragma once

#include "codec/turbo/lanes.hpp"

namespace cubelet::turbo {

using CellPairs = Lanes<uint32_t>[16];

inline constexpr uint32_t kRawRunWords = 16 * kLanes;
inline constexpr uint32_t kMostUnaryWords = 4 * kLanes;

// A cell's head is one of these, or 2 more than the count of its low bits.
inline constexpr uint32_t kEmptyCell = 0;
inline constexpr uint32_t kSparseCell = 1;
inline constexpr uint32_t kMostHeadBits = 4;
inline constexpr uint32_t kLargestHead = (1 << kMostHeadBits) - 1;

// A run's entry in the directory. That of a plane of zeros is 0.
struct RunEntry {
  static constexpr uint32_t kRaw = 0xffff;
  uint32_t bits;

  CUBELET_HOST_DEVICE static RunEntry of(uint32_t words, uint32_t least_head, uint32_t head_bits) {
    return {words | least_head << 9 | head_bits << 13};
  }
  [[nodiscard]] CUBELET_HOST_DEVICE uint32_t words() const {
    return bits == kRaw ? kRawRunWords : bits & 511;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE uint32_t least_head() const { return bits >> 9 & 15; }
  [[nodiscard]] CUBELET_HOST_DEVICE uint32_t head_bits() const { return bits >> 13; }
};

// Each operation that a GPU has one instruction for, and what a CPU's vectors do in its place.
#ifdef __CUDA_ARCH__
inline constexpr uint32_t kBitPlanesAtOnce = 4;
CUBELET_HOST_DEVICE uint32_t signs_of_pair(uint32_t pair) {
  uint32_t signs;
  asm("prmt.b32 %0, %1, 0, 0xbb99;" : "=r"(signs) : "r"(pair));
  return signs;
}
CUBELET_HOST_DEVICE uint32_t add_pair(uint32_t pair, uint32_t sum) {
  return __dp2a_lo(pair, 0x0101U, sum);
}
CUBELET_HOST_DEVICE uint32_t small_bit_length(uint32_t x) {
  return 32 - __clz(static_cast<int>(x));
}
CUBELET_HOST_DEVICE uint32_t add_multiple(uint32_t x, uint32_t factor, uint32_t sum) {
  asm("mad.lo.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(x), "r"(factor));
  return sum;
}
CUBELET_HOST_DEVICE void clear_run(uint32_t* run, uint32_t /*count*/) {
  CUBELET_UNROLL
  for (uint32_t i = 0; i < kRawRunWords / 4; i += kLanes)
    reinterpret_cast<uint4*>(run)[i + threadIdx.x % kLanes] = {};
}
CUBELET_HOST_DEVICE void store_if(bool wanted, uint32_t word, uint32_t* run, uint32_t place) {
  if (wanted) run[place] = word;
}
CUBELET_HOST_DEVICE uint32_t bits_moved_up(uint32_t low, uint32_t high, uint32_t count) {
  return __funnelshift_l(low, high, count);
}
#else
inline constexpr uint32_t kBitPlanesAtOnce = 1;
CUBELET_HOST_DEVICE uint32_t signs_of_pair(uint32_t pair) {
  const uint32_t tops = pair & 0x80008000;
  return (tops << 1) - (tops >> 15);
}
CUBELET_HOST_DEVICE uint32_t add_pair(uint32_t pair, uint32_t sum) {
  return sum + (pair & 0xffff) + (pair >> 16);
}
// Below 2^23.
CUBELET_HOST_DEVICE uint32_t small_bit_length(uint32_t x) {
  return (bit_cast<uint32_t>(static_cast<float>(static_cast<int>(2 * x + 1))) >> 23) - 127;
}
CUBELET_HOST_DEVICE uint32_t add_multiple(uint32_t x, uint32_t factor, uint32_t sum) {
  return x * factor + sum;
}
// At least `count` words.
CUBELET_HOST_DEVICE void clear_run(uint32_t* run, uint32_t count) {
  for (uint32_t first = 0; first < count; first += kLanes)
    each_lane([&](int c) { run[first + c] = 0; });
}
// No packed run reaches the last word of its room.
CUBELET_HOST_DEVICE void store_if(bool wanted, uint32_t word, uint32_t* run, uint32_t place) {
  run[wanted ? place : kRawRunWords - 1] = word;
}
// The upper half of the two, moved up by the last five bits of `count`.
CUBELET_HOST_DEVICE uint32_t bits_moved_up(uint32_t low, uint32_t high, uint32_t count) {
  return static_cast<uint32_t>((uint64_t{high} << 32 | low) << count % 32 >> 32);
}
#endif

// The odd fields of kSpan bits in `a` change places with the even ones in `b`.
template <int kSpan>
CUBELET_HOST_DEVICE void exchange_fields(uint32_t& a, uint32_t& b) {
  const uint32_t first = a;
#ifdef __CUDA_ARCH__
  if constexpr (kSpan >= 8) {
    a = __byte_perm(first, b, kSpan == 8 ? 0x6240 : 0x5410);
    b = __byte_perm(first, b, kSpan == 8 ? 0x7351 : 0x7632);
    return;
  }
#endif
  constexpr uint32_t kEven = ~0U / ((1U << kSpan) + 1);
  a = chosen_bits(kEven, first, b << kSpan);
  b = chosen_bits(kEven, first >> kSpan, b);
}

// Between the bytes of 8 columns and their 8 bit planes, either way.
CUBELET_HOST_DEVICE void turn_bytes(uint32_t (&words)[8]) {
  CUBELET_UNROLL
  for (int i = 0; i < 4; ++i) exchange_fields<4>(words[i], words[i + 4]);
  CUBELET_UNROLL
  for (int i = 0; i < 4; ++i) exchange_fields<2>(words[i + i / 2 * 2], words[i + i / 2 * 2 + 2]);
  CUBELET_UNROLL
  for (int i = 0; i < 4; ++i) exchange_fields<1>(words[2 * i], words[2 * i + 1]);
}

CUBELET_HOST_DEVICE uint32_t low_bits_of_head(uint32_t head) { return max(head, 2U) - 2; }

// Writes the bit planes of each value's lower or upper byte.
template <int kByte>
CUBELET_HOST_DEVICE void put_bit_planes(const CellPairs& pairs, const Lanes<uint32_t>& depth,
                                        uint32_t deepest, const Lanes<uint32_t>& place,
                                        uint32_t* run) {
  Lanes<uint32_t> planes[8];
  each_lane([&](int c) {
    uint32_t words[8];
    CUBELET_UNROLL
    for (int i = 0; i < 4; ++i) {
      uint32_t rows[4] = {pairs[i][c], pairs[4 + i][c], pairs[8 + i][c], pairs[12 + i][c]};
      exchange_fields<8>(rows[0], rows[1]);
      exchange_fields<8>(rows[2], rows[3]);
      exchange_fields<16>(words[2 * i] = rows[kByte], words[2 * i + 1] = rows[2 + kByte]);
    }
    turn_bytes(words);
    CUBELET_UNROLL
    for (int i = 0; i < 8; ++i) planes[i][c] = words[i];
  });
  CUBELET_UNROLL
  for (uint32_t bit = 8 * kByte; bit < 8 * kByte + 8; ++bit) {
    if (bit % kBitPlanesAtOnce == 0 && bit >= deepest) break;
    each_lane_in_turn(
        [&](int c) { store_if(bit < depth[c], planes[bit % 8][c], run, place[c] + bit); });
  }
}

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

// How the cells of a plane are coded. A cell's values form eight groups of four.
struct CellCodes {
  Lanes<uint32_t> heads;
  Lanes<uint32_t> groups;       // a bit for each that has more than zeros
  Lanes<uint32_t> left_out[8];  // all bits are set if that group is not coded
};

// Folds the signs of a cell's coefficients in, and chooses its codes. The unary part of a group
// then fits in 32 bits, and that of half a cell in 64.
CUBELET_HOST_DEVICE void choose_codes(CellPairs& pairs, CellCodes& codes) {
  each_lane([&](int c) {
    uint32_t halves[2] = {};
    uint32_t largest = 0;
    uint32_t is_idle[8];
    uint32_t idle = 0;  // a bit for each group of zeros, and above those their count
    CUBELET_UNROLL
    for (int group = 0; group < 8; ++group) {
      uint32_t sum = 0;
      CUBELET_UNROLL
      for (int i = 2 * group; i < 2 * group + 2; ++i) {
        pairs[i][c] = (pairs[i][c] << 1 & 0xfffefffe) ^ signs_of_pair(pairs[i][c]);
        sum = add_pair(pairs[i][c], sum);
      }
      halves[group / 4] += sum;
      largest = max(largest, sum);
      is_idle[group] = min(static_cast<int>(sum) - 1, 0);
      idle += is_idle[group] & (0x100 | 1U << group);
    }
    const uint32_t depth = small_bit_length((halves[0] + halves[1] + 14) / 64 | largest / 29 |
                                            max(halves[0], halves[1]) / 49);
    const bool is_sparse = CUBELET_BOTH(depth == 0, idle >> 8 >= 3);
    codes.groups[c] = ~idle & 0xff;
    codes.heads[c] = is_sparse ? min(codes.groups[c], kSparseCell) : depth + 2;
    const uint32_t if_sparse = static_cast<int>(codes.heads[c] - 2) >> 8;
    CUBELET_UNROLL
    for (int group = 0; group < 8; ++group) codes.left_out[group][c] = is_idle[group] & if_sparse;
  });
}

// `run` has room for kRawRunWords, and may be where the pairs came from.
CUBELET_HOST_DEVICE RunEntry pack_run(CellPairs& pairs, uint32_t* run) {
  const uint32_t any = or_of_lanes([&](int c) {
    uint32_t bits = 0;
    CUBELET_UNROLL
    for (int i = 0; i < 16; ++i) bits |= pairs[i][c];
    return bits;
  });
  if (any == 0) return {0};

  CellCodes codes;
  const Lanes<uint32_t>& heads = codes.heads;
  Lanes<uint32_t> depth, lengths[2];
  Lanes<uint64_t> unary[2];
  choose_codes(pairs, codes);
  each_lane([&](int c) {
    const uint32_t k = depth[c] = low_bits_of_head(heads[c]);
    const uint32_t kept = (0xffffU >> k) * 0x10001;
    CUBELET_UNROLL
    for (int half = 0; half < 2; ++half) {
      uint64_t bits = 0;
      uint32_t length = 0;
      CUBELET_UNROLL
      for (int group = 4 * half; group < 4 * half + 4; ++group) {
        const uint32_t first = pairs[2 * group][c] >> k & kept;
        const uint32_t second = pairs[2 * group + 1][c] >> k & kept;
        const uint32_t two = add_pair(first, 0);
        const uint32_t four = add_pair(second, two);
        const uint32_t code =
            1U << (first & 31) | 2U << two | 4U << ((two + second) & 31) | 8U << four;
        const uint32_t left_out = codes.left_out[group][c];
        bits |= uint64_t{code & ~left_out} << uint64_t{length};
        length += four + 4 + 4 * left_out;
      }
      unary[half][c] = bits;
      lengths[half][c] = length;
    }
  });

  const uint32_t least = least_of_lanes([&](int c) { return heads[c]; });
  const uint32_t most = most_of_lanes([&](int c) { return heads[c]; });
  const uint32_t head_bits = bit_length(most - least);
  const uint32_t sparse = lanes_where([&](int c) { return heads[c] == kSparseCell; });
  const uint32_t first_plane = head_bits + divide_up(ones_in(sparse), 4U);
  // One sum serves both: the bit planes in its upper half, and the unary bits in its lower.
  Lanes<uint32_t> before, place;
  const uint32_t all = running_sum(first_plane << 16, before, [&](int c) {
    return (depth[c] << 16) + lengths[0][c] + lengths[1][c];
  });
  each_lane([&](int c) { place[c] = before[c] >> 16; });
  const uint32_t first_unary = all >> 16;
  const uint32_t end = first_unary + divide_up(all & 0xffff, 32U);
  sync_lanes();
  if (most > kLargestHead || end >= kRawRunWords) {
    CUBELET_UNROLL
    for (int i = 0; i < 16; ++i) each_lane([&](int c) { run[i * kLanes + c] = pairs[i][c]; });
    return {RunEntry::kRaw};
  }

  clear_run(run, end);
  sync_lanes();
  CUBELET_UNROLL
  for (uint32_t bit = 0; bit < kMostHeadBits; ++bit) {
    if (bit >= head_bits) break;
    const uint32_t word = lanes_where([&](int c) { return ((heads[c] - least) >> bit & 1) != 0; });
    in_first_lane([&] { run[bit] = word; });
  }
  if (sparse != 0) {
    auto* bytes = reinterpret_cast<uint8_t*>(run + head_bits);
    each_lane_in_turn([&](int c) {
      if (heads[c] == kSparseCell)
        bytes[ones_in(sparse & first_bits(c))] = static_cast<uint8_t>(codes.groups[c]);
    });
  }
  const uint32_t deepest = low_bits_of_head(most);
  if (deepest > 0) put_bit_planes<0>(pairs, depth, deepest, place, run);
  if (deepest > 8) put_bit_planes<1>(pairs, depth, deepest, place, run);
  each_lane_in_turn([&](int c) {
    CUBELET_UNROLL
    for (int half = 0; half < 2; ++half) {
      const uint32_t at = (before[c] & 0xffff) + (half == 0 ? 0 : lengths[0][c]);
      const auto low = static_cast<uint32_t>(unary[half][c]);
      const auto high = static_cast<uint32_t>(unary[half][c] >> 32);
      if (unary[half][c] == 0) continue;
      uint32_t* words = run + first_unary + at / 32;
      atomic_or(words, low << at % 32);
      atomic_or(words + 1, bits_moved_up(low, high, at));
      if (const uint32_t rest = bits_moved_up(high, 0, at); rest != 0) atomic_or(words + 2, rest);
    }
  });
  return RunEntry::of(end, least, head_bits);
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

// The heads and the sparse cells' groups of any entry lie within these.
inline constexpr uint32_t kMostHeadWords = 16;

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
