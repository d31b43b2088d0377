// The symbols of a pyramid, the tables of their odds, and which table each symbol takes.
#pragma once

#include "codec/bit_io.hpp"
#include "codec/blocks/logarithm.hpp"

namespace cubelet::pyramid {

// Codes come in runs. One that is likely to be all zeros has a flag that says whether it is not.
inline constexpr int kRunLength = 16;
inline constexpr int kLargestMagnitude = (1 << 17) - 1;
inline constexpr int kOddsBits = 13;
inline constexpr uint32_t kOddsTotal = 1 << kOddsBits;

// The first tables are for magnitudes, and the others have two symbols.
inline constexpr int kMagnitudeSymbols = 34;
inline constexpr int kWaitingTable = 30;  // and those after it
inline constexpr int kMagnitudeTables = 34;
inline constexpr int kPatternTable = kMagnitudeTables;
inline constexpr int kFlagBands = 4;
inline constexpr int kFlagTable = kPatternTable + 2;
inline constexpr int kGapFlagTable = kFlagTable + 3 * kFlagBands;
inline constexpr int kGapTable = kGapFlagTable + 2;
inline constexpr int kOddsTables = kGapTable + 2 * 81;

// The place of a table's first symbol, among those of all tables.
CUBELET_HOST_DEVICE constexpr int first_slot(int table) {
  return 2 * table + (kMagnitudeSymbols - 2) * min(table, kMagnitudeTables);
}
inline constexpr int kOddsSlots = first_slot(kOddsTables);

// Two symbols to an octave. The bits below the first two are stored as they are.
CUBELET_HOST_DEVICE int symbol_of(uint32_t magnitude) {
  const int low_width = bit_length(magnitude >> 2);
  return 2 * low_width + static_cast<int>(magnitude >> low_width);
}
CUBELET_HOST_DEVICE int low_width_of(int symbol) { return max(symbol / 2 - 1, 0); }

// A prior is the expected magnitude of a code, in 64ths. This bit of it says that the value is a
// gap; in a prior for gaps, it says that most neighbours are.
inline constexpr int kGapBit = 0x8000;

CUBELET_HOST_DEVICE int weight_of_magnitude(int magnitude) { return min(magnitude, 511) * 64; }

// Runs are aligned, so a GPU moves one in a few instructions.
template <class T>
struct alignas(16) Run {
  T of[kRunLength];

  CUBELET_HOST_DEVICE static Run& at(T* first) { return *reinterpret_cast<Run*>(first); }
  CUBELET_HOST_DEVICE static Run from(const T* first) {
    return *reinterpret_cast<const Run*>(first);
  }
};

// Follows the symbols of one lane through one band: its codes, or with kGaps, whether each value
// differs from most of its neighbours in being a gap.
template <bool kGaps>
class TableChoice {
 public:
  CUBELET_HOST_DEVICE TableChoice(int level, int first_prior)
      : flag_table_(kGaps ? kGapFlagTable : kFlagTable + kFlagBands * min(level, 2)),
        recent_(kGaps ? 0 : first_prior % kGapBit) {}

  // Returns the table of the run's flag, or 0 if it has none.
  CUBELET_HOST_DEVICE int begin_run(const uint16_t* priors, int count) {
    uint32_t sum = 4 * recent_ + 512 * last_bit_;
    if (count == kRunLength) {
      const auto run = Run<uint16_t>::from(priors);
      CUBELET_UNROLL
      for (const int prior : run.of) sum += prior & (kGapBit - 1);
    } else {
      for (int i = 0; i < count; ++i) sum += priors[i] & (kGapBit - 1);
    }
    is_waiting_ = sum < (kGaps ? 1 : 1 << kFlagBands);
    return is_waiting_ ? flag_table_ + bit_length(sum >> 1) : 0;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE static bool is_bit(int prior) {
    return kGaps || prior >= kGapBit;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE int for_bit(int prior) const {
    if (kGaps && is_waiting_) return kGapFlagTable + 1;
    return (kGaps ? kGapTable + 2 * (prior % kGapBit) : kPatternTable) + last_bit_;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE int for_magnitude(int prior) const {
    const int table = symbol_of(((3 * prior + recent_) >> 2) + 1) - 1;
    return is_waiting_ ? kWaitingTable + min(table, 3) : table;
  }

  CUBELET_HOST_DEVICE void note_bit(int bit) {
    is_waiting_ = CUBELET_BOTH(is_waiting_, bit == 0);
    last_bit_ = bit;
  }
  CUBELET_HOST_DEVICE void note_magnitude(int magnitude) {
    is_waiting_ = CUBELET_BOTH(is_waiting_, magnitude == 0);
    recent_ += (weight_of_magnitude(magnitude) - recent_) >> 2;
  }
  CUBELET_HOST_DEVICE void note_empty_run() { recent_ = last_bit_ = 0; }

 private:
  int flag_table_;
  int recent_;
  int last_bit_ = 0;
  bool is_waiting_ = false;  // for the code that the run's flag has promised
};

// The tables as they are stored: how rare each symbol is, in quarters of a bit.
struct Rarities {
  static constexpr int kRarest = 63;

  uint8_t counts[kOddsTables];  // of symbols, from 1
  uint8_t of[kOddsSlots];

  CUBELET_HOST_DEVICE void learn(int table, const uint32_t* tallies) {
    const int first = first_slot(table);
    uint32_t most = 1;
    counts[table] = 1;
    for (int slot = first; slot < first_slot(table + 1); ++slot) {
      most = max(most, tallies[slot]);
      if (tallies[slot] > 0) counts[table] = static_cast<uint8_t>(slot - first + 1);
    }
    for (int slot = first; slot < first + counts[table]; ++slot) {
      const float odds = static_cast<float>(most) / max(static_cast<float>(tallies[slot]), 0.25F);
      of[slot] = static_cast<uint8_t>(min<float>(nearest(4 * rough_log2(odds)), kRarest));
    }
  }

  // Only differences count, so a reader's rarities are left with some offset for each table.
  template <class Io>
  CUBELET_HOST_DEVICE void code(Io& io, int table_count) {
    Rice sizes, changes(4);
    int64_t count = 1;
    int64_t first_change = 0;
    for (int table = 0; table < table_count; ++table) {
      uint8_t* own = of + first_slot(table);
      const bool is_binary = table >= kMagnitudeTables;
      count =
          is_binary ? 1 + io.bits(counts[table] - 1, 1) : sizes.code_from(io, count, counts[table]);
      const bool is_valid = count > 0 && count <= kMagnitudeSymbols;
      io.check(is_valid, "a table of odds is not valid");
      counts[table] = static_cast<uint8_t>(count = is_valid ? count : 1);
      if constexpr (Io::kReads) own[0] = kRarest;
      int64_t change = first_change;
      for (int symbol = 1; symbol < count; ++symbol) {
        change = changes.code_from(io, change, own[symbol] - own[symbol - 1]);
        if (symbol == 1) first_change = change;
        if constexpr (Io::kReads) {
          const uint64_t rarity = own[symbol - 1] + static_cast<uint64_t>(change);
          io.check(rarity <= uint64_t{2} * kRarest, "a table of odds is not valid");
          own[symbol] = static_cast<uint8_t>(rarity);
        }
      }
    }
  }
};

// Each symbol's share of kOddsTotal.
struct OddsTables {
  static constexpr int kHintBits = 8;
  struct Share {
    uint16_t start;
    uint16_t size;
  };

  alignas(4) Share shares[kOddsSlots];
  uint8_t hints[kMagnitudeTables][1 << kHintBits];  // the symbol at the start of each stretch

  CUBELET_HOST_DEVICE void make(int table, const Rarities& rarities) {
    const int count = rarities.counts[table];
    const uint8_t* rarity = rarities.of + first_slot(table);
    Share* own = shares + first_slot(table);
    int commonest = 0;
    for (int s = 1; s < count; ++s) commonest = rarity[s] < rarity[commonest] ? s : commonest;
    const auto weight = [&](int s) {
      const int quarters = min(rarity[s] - rarity[commonest], Rarities::kRarest);
      return (0x4c5b6c80U >> 8 * (quarters % 4) & 0xff) << 11 >> quarters / 4;
    };
    uint32_t total = 0;
    for (int s = 0; s < count; ++s) total += weight(s);
    uint32_t left = kOddsTotal;
    for (int s = 0; s < count; ++s) {
      own[s].size = static_cast<uint16_t>(1 + weight(s) * (kOddsTotal - count) / total);
      left -= own[s].size;
    }
    own[commonest].size += left;
    for (int s = 0, start = 0; s < count; start += own[s++].size)
      own[s].start = static_cast<uint16_t>(start);
    if (table >= kMagnitudeTables) return;
    for (int i = 0, s = 0; i < 1 << kHintBits; ++i) {
      while (own[s].start + own[s].size <= i << (kOddsBits - kHintBits)) ++s;
      hints[table][i] = static_cast<uint8_t>(s);
    }
  }
};

}  // namespace cubelet::pyramid
