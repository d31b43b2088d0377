// Packs a plane of coefficients into its run.
#pragma once

#include "codec/turbo/runs.hpp"

namespace cubelet::turbo {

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

// How the cells of a plane are coded. A cell's values form eight groups of four.
struct CellCodes {
  Lanes<uint32_t> heads;
  Lanes<uint32_t> groups;       // a bit for each that has more than zeros
  Lanes<uint32_t> left_out[8];  // all bits are set if that group is not coded
};

// From the sums of a cell's groups. The unary part of a group then fits in 32 bits, and that of
// half a cell in 64.
template <class SumOf>
CUBELET_HOST_DEVICE void choose_code(int c, SumOf sum_of, CellCodes& codes) {
  uint32_t halves[2] = {};
  uint32_t largest = 0;
  uint32_t is_idle[8];
  uint32_t idle = 0;  // a bit for each group of zeros, and above those their count
  CUBELET_UNROLL
  for (int group = 0; group < 8; ++group) {
    const uint32_t sum = sum_of(group);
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
}

// Folds the signs of the coefficients in, and chooses each cell's code.
CUBELET_HOST_DEVICE void choose_codes(CellPairs& pairs, CellCodes& codes) {
  each_lane([&](int c) {
    const auto fold_group = [&](int group) {
      uint32_t sum = 0;
      CUBELET_UNROLL
      for (int i = 2 * group; i < 2 * group + 2; ++i) {
        pairs[i][c] = (pairs[i][c] << 1 & 0xfffefffe) ^ signs_of_pair(pairs[i][c]);
        sum = add_pair(pairs[i][c], sum);
      }
      return sum;
    };
    choose_code(c, fold_group, codes);
  });
}

// What a run starts with: the cells' heads, and the groups of the sparse ones.
struct RunHead {
  CUBELET_HOST_DEVICE explicit RunHead(const Lanes<uint32_t>& heads)
      : least(least_of_lanes([&](int c) { return heads[c]; })),
        most(most_of_lanes([&](int c) { return heads[c]; })),
        bit_count(bit_length(most - least)),
        sparse(lanes_where([&](int c) { return heads[c] == kSparseCell; })) {}

  [[nodiscard]] CUBELET_HOST_DEVICE uint32_t words() const {
    return bit_count + divide_up(ones_in(sparse), 4U);
  }
  [[nodiscard]] CUBELET_HOST_DEVICE RunEntry entry(uint32_t run_words) const {
    return RunEntry::of(run_words, least, bit_count);
  }

  // In words that are zeros.
  CUBELET_HOST_DEVICE void put(const CellCodes& codes, uint32_t* run) const {
    CUBELET_UNROLL
    for (uint32_t bit = 0; bit < kMostHeadBits; ++bit) {
      if (bit >= bit_count) break;
      const uint32_t word =
          lanes_where([&](int c) { return ((codes.heads[c] - least) >> bit & 1) != 0; });
      in_first_lane([&] { run[bit] = word; });
    }
    if (sparse != 0) {
      auto* bytes = reinterpret_cast<uint8_t*>(run + bit_count);
      each_lane_in_turn([&](int c) {
        if (codes.heads[c] == kSparseCell)
          bytes[ones_in(sparse & first_bits(c))] = static_cast<uint8_t>(codes.groups[c]);
      });
    }
  }

  uint32_t least, most, bit_count, sparse;
};

// Puts those of the cells' halves end to end, in words that are zeros. The lower half of `before`
// counts the bits of earlier cells.
CUBELET_HOST_DEVICE void put_unary_parts(const Lanes<uint64_t> (&parts)[2],
                                         const Lanes<uint32_t> (&lengths)[2],
                                         const Lanes<uint32_t>& before, uint32_t* words) {
#ifdef __CUDA_ARCH__
  CUBELET_UNROLL
  for (int half = 0; half < 2; ++half) {
    if (parts[half].own == 0) continue;
    const uint32_t at = (before.own & 0xffff) + (half == 0 ? 0 : lengths[0].own);
    const auto low = static_cast<uint32_t>(parts[half].own);
    const auto high = static_cast<uint32_t>(parts[half].own >> 32);
    atomicOr(words + at / 32, low << at % 32);
    atomicOr(words + at / 32 + 1, __funnelshift_l(low, high, at));
    if (const uint32_t rest = __funnelshift_l(high, 0, at); rest != 0)
      atomicOr(words + at / 32 + 2, rest);
  }
#else
  each_lane_in_turn([&](int c) {
    for (int half = 0; half < 2; ++half) {
      const uint32_t at = (before[c] & 0xffff) + (half == 0 ? 0 : lengths[0][c]);
      __uint128_t bits = __uint128_t{parts[half][c]} << at % 32;
      for (uint32_t* word = words + at / 32; bits != 0; bits >>= 32)
        *word++ |= static_cast<uint32_t>(bits);
    }
  });
#endif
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

  const RunHead head(heads);
  // One sum serves both: the bit planes in its upper half, and the unary bits in its lower.
  Lanes<uint32_t> before, place;
  const uint32_t all = running_sum(head.words() << 16, before, [&](int c) {
    return (depth[c] << 16) + lengths[0][c] + lengths[1][c];
  });
  each_lane([&](int c) { place[c] = before[c] >> 16; });
  const uint32_t first_unary = all >> 16;
  const uint32_t end = first_unary + divide_up(all & 0xffff, 32U);
  sync_lanes();
  if (head.most > kLargestHead || end >= kRawRunWords) {
    CUBELET_UNROLL
    for (int i = 0; i < 16; ++i) each_lane([&](int c) { run[i * kLanes + c] = pairs[i][c]; });
    return {RunEntry::kRaw};
  }

  clear_run(run);
  sync_lanes();
  head.put(codes, run);
  const uint32_t deepest = low_bits_of_head(head.most);
  if (deepest > 0) put_bit_planes<0>(pairs, depth, deepest, place, run);
  if (deepest > 8) put_bit_planes<1>(pairs, depth, deepest, place, run);
  put_unary_parts(unary, lengths, before, run + first_unary);
  return head.entry(end);
}

}  // namespace cubelet::turbo
