// Codes the symbols of a pyramid by rANS. Each lane has a state and words of its own, and takes
// one stretch of every band, so that a GPU gives it a thread.
#pragma once

#include "codec/pyramid/odds.hpp"

namespace cubelet::pyramid {

inline constexpr int kMostLanes = 512;
inline constexpr uint32_t kLeastState = 1 << 16;

// The codes of a band, in raster order, or which of its values break the pattern of gaps.
template <bool kGaps>
struct BandSymbols {
  using Code = std::conditional_t<kGaps, uint8_t, float>;

  Code* codes;       // that of a gap is the number of its pattern
  uint16_t* priors;  // the encoder replaces each by its symbol's slot
  uint16_t* flags;   // the encoder's alone: the slot of each run's flag, or 1
  int count;
  int level;
  bool has_signs;
};

struct LaneStretch {
  int first;
  int end;

  CUBELET_HOST_DEVICE LaneStretch(int count, int lane, int lane_count) {
    const int length = kRunLength * max(divide_up(divide_up(count, kRunLength), lane_count), 4);
    first = lane * length;
    end = min(first + length, count);
  }
};

// Lanes lie far apart, and a GPU fetches nothing ahead by itself.
inline constexpr ptrdiff_t kRunsAhead = 4;
CUBELET_HOST_DEVICE void look_ahead([[maybe_unused]] const void* codes,
                                    [[maybe_unused]] const void* priors) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.L1 [%0]; prefetch.L1 [%0+32]; prefetch.L1 [%1];" ::"l"(codes),
               "l"(priors));
#endif
}

// Chooses the slots of a stretch and tallies them. Returns the most words that they can take.
template <bool kGaps>
CUBELET_HOST_DEVICE int tally_symbols(const BandSymbols<kGaps>& band, LaneStretch stretch,
                                      uint32_t* tallies) {
  if (stretch.first >= stretch.end) return 0;
  TableChoice<kGaps> choice(band.level, band.priors[stretch.first]);
  int words = 0;
  const auto tally = [&](int slot) {
    atomic_add(tallies + slot, 1U);
    return static_cast<uint16_t>(slot);
  };
  for (int first = stretch.first; first < stretch.end; first += kRunLength) {
    const int count = min(stretch.end - first, kRunLength);
    const auto* codes = band.codes + first;
    uint16_t* priors = band.priors + first;
    look_ahead(codes + kRunsAhead * kRunLength, priors + kRunsAhead * kRunLength);
    int any = 0;
    const auto run = Run<typename BandSymbols<kGaps>::Code>::from(codes);
    for (int i = 0; i < kRunLength; ++i) any |= CUBELET_BOTH(i < count, run.of[i] != 0) ? 1 : 0;
    const int table = choice.begin_run(priors, count);
    any = table == 0 ? 1 : any;
    band.flags[first / kRunLength] = table == 0 ? 1 : tally(first_slot(table) + any);
    words += 1 + any * count;
    if (any == 0) choice.note_empty_run();
    for (int i = 0; i < any * count; ++i) {
      const auto magnitude = static_cast<int>(absolute(static_cast<float>(codes[i])));
      if (choice.is_bit(priors[i])) {
        priors[i] = tally(first_slot(choice.for_bit(priors[i])) + magnitude);
        choice.note_bit(magnitude);
      } else {
        priors[i] =
            tally(kMagnitudeSymbols * choice.for_magnitude(priors[i]) + symbol_of(magnitude));
        choice.note_magnitude(magnitude);
        words += magnitude > 7 ? 1 : 0;
      }
    }
  }
  return words;
}

// Takes symbols last first, and writes its words downward.
class RansWriter {
 public:
  // One word before the room is written to, and never used.
  CUBELET_HOST_DEVICE explicit RansWriter(uint16_t* end) : next_(end) {}

  template <bool kGaps>
  CUBELET_HOST_DEVICE void write(const BandSymbols<kGaps>& band, LaneStretch stretch,
                                 const OddsTables& tables) {
    if (stretch.first >= stretch.end) return;
    for (int run = (stretch.end - 1) / kRunLength; run >= stretch.first / kRunLength; --run) {
      const int first = run * kRunLength;
      const int flag = band.flags[run];
      look_ahead(band.codes + max(first - kRunLength, 0), band.priors + max(first - kRunLength, 0));
      for (int i = min(stretch.end - first, kRunLength) * (flag % 2) - 1; i >= 0; --i) {
        const int slot = band.priors[first + i];
        if (!kGaps && slot < first_slot(kMagnitudeTables))
          put_rest(static_cast<int>(band.codes[first + i]), band.has_signs);
        put(tables.shares[slot]);
      }
      if (flag > 1) put(tables.shares[flag]);
    }
  }
  // Returns the first word.
  CUBELET_HOST_DEVICE uint16_t* finish() {
    *--next_ = static_cast<uint16_t>(state_);
    *--next_ = static_cast<uint16_t>(state_ >> 16);
    return next_;
  }

 private:
  CUBELET_HOST_DEVICE void shed(bool is_full) {
    next_[-1] = static_cast<uint16_t>(state_);
    next_ -= is_full ? 1 : 0;
    state_ >>= is_full ? 16 : 0;
  }
  CUBELET_HOST_DEVICE void put(OddsTables::Share share) {
    shed(state_ >> (32 - kOddsBits) >= share.size);
    state_ += state_ / share.size * (kOddsTotal - share.size) + share.start;
  }
  CUBELET_HOST_DEVICE void put_rest(int code, bool has_signs) {
    const auto magnitude = static_cast<uint32_t>(max(code, -code));
    const int sign_width = CUBELET_BOTH(has_signs, code != 0) ? 1 : 0;
    const int width = bit_length(magnitude >> 2) + sign_width;
    shed(state_ >> 1 >> (31 - width) != 0);
    state_ = state_ << width | ((magnitude << sign_width | (code < 0 ? 1 : 0)) & ~(~0U << width));
  }

  uint32_t state_ = kLeastState;
  uint16_t* next_;
};

// Two bytes past its words must be readable. It goes no further, whatever the words are.
class RansReader {
 public:
  CUBELET_HOST_DEVICE RansReader(const uint8_t* words, uint32_t count)
      : words_(words), count_(count) {
    refill();
    state_ = state_ << 16 | word();
    ++used_;
  }

  template <bool kGaps>
  CUBELET_HOST_DEVICE void read(const BandSymbols<kGaps>& band, LaneStretch stretch,
                                const OddsTables& tables) {
    using Code = typename BandSymbols<kGaps>::Code;
    if (stretch.first >= stretch.end) return;
    TableChoice<kGaps> choice(band.level, band.priors[stretch.first]);
    for (int first = stretch.first; first < stretch.end; first += kRunLength) {
      const int count = min(stretch.end - first, kRunLength);
      Code* codes = band.codes + first;
      const uint16_t* priors = band.priors + first;
      look_ahead(words_ + size_t{2} * min(used_, count_), priors + kRunsAhead * kRunLength);
      const int table = choice.begin_run(priors, count);
      if (table != 0 && get_bit(tables, table) == 0) {
        Run<Code>::at(codes) = {};
        choice.note_empty_run();
        continue;
      }
      for (int i = 0; i < count; ++i) {
        if (choice.is_bit(priors[i])) {
          const int bit = get_bit(tables, choice.for_bit(priors[i]));
          codes[i] = static_cast<Code>(bit);
          choice.note_bit(bit);
          continue;
        }
        const int symbol = get_symbol(tables, choice.for_magnitude(priors[i]));
        const int sign_width = CUBELET_BOTH(band.has_signs, symbol != 0) ? 1 : 0;
        const int low_width = low_width_of(symbol);
        const int rest = get_bits(low_width + sign_width);
        const int magnitude = (symbol - 2 * low_width) << low_width | rest >> sign_width;
        const int sign = rest & sign_width;
        codes[i] = static_cast<Code>((magnitude ^ -sign) + sign);
        choice.note_magnitude(magnitude);
      }
    }
  }
  [[nodiscard]] CUBELET_HOST_DEVICE bool has_ended() const {
    return used_ == count_ && state_ == kLeastState;
  }

 private:
  [[nodiscard]] CUBELET_HOST_DEVICE uint32_t word() const {
    const uint8_t* bytes = words_ + size_t{2} * min(used_, count_);
    return bytes[0] | static_cast<uint32_t>(bytes[1]) << 8;
  }
  CUBELET_HOST_DEVICE void refill() {
    const uint32_t low = state_ < kLeastState ? 1 : 0;
    state_ = state_ << 16 * low | (word() & (0 - low));
    used_ += low;
  }
  CUBELET_HOST_DEVICE void take(OddsTables::Share share) {
    state_ = share.size * (state_ >> kOddsBits) + state_ % kOddsTotal - share.start;
    refill();
  }
  CUBELET_HOST_DEVICE int get_bit(const OddsTables& tables, int table) {
    const OddsTables::Share* shares = tables.shares + first_slot(table);
    const int bit = state_ % kOddsTotal >= shares[0].size ? 1 : 0;
    take(shares[bit]);
    return bit;
  }
  CUBELET_HOST_DEVICE int get_symbol(const OddsTables& tables, int table) {
    const OddsTables::Share* shares = tables.shares + ptrdiff_t{kMagnitudeSymbols} * table;
    const uint32_t point = state_ % kOddsTotal;
    int symbol = tables.hints[table][point >> (kOddsBits - OddsTables::kHintBits)];
    while (point - shares[symbol].start >= shares[symbol].size) ++symbol;
    take(shares[symbol]);
    return symbol;
  }
  CUBELET_HOST_DEVICE int get_bits(int width) {
    const auto bits = static_cast<int>(state_ & ~(~0U << width));
    state_ >>= width;
    refill();
    return bits;
  }

  const uint8_t* words_;
  uint32_t count_;
  uint32_t used_ = 0;
  uint32_t state_ = 0;
};

}  // namespace cubelet::pyramid
