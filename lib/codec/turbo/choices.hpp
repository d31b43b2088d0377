// What one warp decides for a block: from four of its rows before it is rounded, and from the
// planes' findings afterwards. Every choice gives a record that holds the bound.
#pragma once

#include "codec/turbo/rounding.hpp"

namespace cubelet::turbo {

// What the encoder knows of a brick beside what the decoder will.
struct TurboTask {
  TurboBrick brick;
  const double* per_bound = nullptr;  // for each scale, under ErrorMode::kAverage
  double most_units = 0;              // with a scale for each plane: the largest |value| / unit
};

// What a sample of a block suggests.
struct TurboStart {
  RecordHead head;
  bool expects_marks;

  CUBELET_HOST_DEVICE void put_in(TurboState& state) const {
    state.head = head;
    state.expects_marks = expects_marks;
    state.keeps_extremes = state.rounds_again = false;
  }
};

template <class S>
class BlockChooser {
 public:
  using Word = typename S::Word;

  CUBELET_HOST_DEVICE BlockChooser(const TurboTask& task, const TurboBlock& block,
                                   const TurboRules& rules)
      : task_(task),
        block_(block),
        rules_(rules),
        shape_(block.values.shape),
        flip_(S::sign_flip(block.values.type)) {}

  [[nodiscard]] CUBELET_HOST_DEVICE TurboStart choose_from_sample() const {
    Lanes<Word> bits[kRows];
    load_sample(bits);
    Lanes<uint32_t> present{};  // a bit for each row
    const auto lowest_key = static_cast<Word>(rules_.lowest_key);
    const auto highest_key = static_cast<Word>(rules_.highest_key);
    for_rows([&](int i, int x) {
      const Word key = S::key(bits[i][x], flip_);
      const bool is_valid = CUBELET_BOTH(key >= lowest_key, key <= highest_key);
      present[x] |= CUBELET_BOTH(x < shape_.x, is_valid) ? 1U << i : 0;
    });
    CUBELET_NO_UNROLL
    for (int f = 0; f < rules_.fill_count; ++f) {
      const auto fill = static_cast<Word>(rules_.fills[f]);
      for_rows([&](int i, int x) { present[x] &= bits[i][x] == fill ? ~(1U << i) : ~0U; });
    }
    Lanes<Word> largest{}, used_bits{};
    for_rows([&](int i, int x) {
      const Word size = (present[x] >> i & 1) != 0 ? S::magnitude(bits[i][x], flip_) : 0;
      largest[x] = max(largest[x], size);
      used_bits[x] |= size;
    });
    RecordHead head{};
    choose_lattice(most_of_lanes([&](int x) { return largest[x]; }), head);
    const Word used = or_of_lanes([&](int x) { return used_bits[x]; });
    if (head.is_exact && used != 0) head.fineness = min(trailing_zeros(used), S::kBits - 2);

    Lanes<Word> numbers[kRows];
    with_lattice<S>(block_, head, [&](auto kind) {
      using Lattice = typename decltype(kind)::Type;
      Lattice lattice(block_, head, 0);
      CUBELET_UNROLL
      for (int i = 0; i < kRows; ++i) {
        if (block_.by_plane) lattice = lattice_of<Lattice>(block_, head, sample_z(i));
        each_lane([&](int x) {
          const Rounded<Word> rounded = lattice.round(bits[i][x]);
          numbers[i][x] = rounded.number;
          present[x] &= rounded.error > lattice.limit ? ~(1U << i) : ~0U;
        });
      }
    });

    // The common value is the first in the sample that needs a mark, or else the likeliest.
    const uint32_t gaps = lanes_where(
        [&](int x) { return CUBELET_BOTH(x < shape_.x, present[x] != first_bits(kRows)); });
    if (gaps != 0) {
      Lanes<Word> absent{};
      for_rows(
          [&](int i, int x) { absent[x] = (present[x] >> i & 1) == 0 ? bits[i][x] : absent[x]; });
      head.common = absent.of(trailing_zeros(gaps));
    } else if (!S::kFloat || (!head.is_exact && block_.error_mode != ErrorMode::kPointwise)) {
      head.common = rules_.fill_count > 0 ? rules_.fills[0] : kUsualNan;
    }
    choose_window_and_wavelet(numbers, present, head);
    return {head, gaps != 0};
  }

  // Settles the head, or asks for the block to be rounded once more with a better one.
  CUBELET_HOST_DEVICE void review(TurboState& state) const {
    const auto lowest = least_of_lanes(
        [&](int z) { return z < shape_.z ? static_cast<Word>(state.lowest[z]) : ~Word{0}; });
    const auto highest = most_of_lanes(
        [&](int z) { return z < shape_.z ? static_cast<Word>(state.highest[z]) : 0; });
    const uint32_t findings =
        or_of_lanes([&](int z) { return z < shape_.z ? state.findings[z] : 0U; });
    const uint32_t listed =
        sum_of_lanes([&](int z) { return z < shape_.z ? state.listed_count[z] : 0U; });
    const uint32_t rows = or_of_lanes([&](int z) { return z < shape_.z ? state.rows[z] : 0; });
    RecordHead head = state.head;
    head.has_mask[kMarks] = (findings & kFoundMarks) != 0;
    head.has_mask[kSecondMask] = (findings & kFoundSecond) != 0;
    head.avoids_common = (findings & kFoundCommonPoint) != 0;
    bool again = false;
    bool keeps_extremes = false;
    Word worst = 0;
    if (rows == 0 && listed == 0) {
      head.kind = RecordKind::kConstant;
    } else if (!head.has_mask[kMarks] && find_constant(lowest, highest, head, worst)) {
      head.kind = RecordKind::kConstant;
    } else if (!state.rounds_again && lowest <= highest) {
      again = listed * kListedBits > kBitsWorthRounding &&
              widen(state, lowest, highest, listed, findings, head);
      keeps_extremes = rules_.keep_extremes && !head.is_exact;
      if (keeps_extremes && !head.has_mask[kMarks]) head.common = likelier_extreme(lowest, highest);
    }
    sync_lanes();
    if (head.kind == RecordKind::kConstant) forget_errors(state, worst);
    in_first_lane([&] {
      state.head = head;
      state.rounds_again = again || keeps_extremes;
      state.expects_marks |= keeps_extremes;
      state.keeps_extremes = keeps_extremes;
      state.extremes[0] = S::from_key(lowest, flip_);
      state.extremes[1] = S::from_key(highest, flip_);
    });
  }

 private:
  static constexpr int kRows = 4;
  static constexpr Word kUsualNan = S::kExponent | S::kExponent >> 1;
  // What a listed value costs with its marks, and the least saving that pays for a second rounding.
  static constexpr uint32_t kListedBits = 8 * sizeof(Word) + 32;
  static constexpr uint32_t kBitsWorthRounding = 2048;

  template <class Lattice>
  CUBELET_RARE static Lattice lattice_of(TurboBlock block, RecordHead head, int z) {
    return Lattice(block, head, z);
  }

  template <class Step>
  CUBELET_HOST_DEVICE static void for_rows(Step step) {
    each_lane([&](int x) {
      CUBELET_UNROLL
      for (int i = 0; i < kRows; ++i) step(i, x);
    });
  }

  [[nodiscard]] CUBELET_HOST_DEVICE int sample_z(int i) const { return (2 * i + 1) * shape_.z / 8; }

  CUBELET_HOST_DEVICE void load_sample(Lanes<Word> (&bits)[kRows]) const {
    CUBELET_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const int y = (0x5173 >> 4 * i & 7) * shape_.y / 8;
      load_row(block_.plane<S>(sample_z(i)) + y * block_.values.row_pitch, shape_.x, bits[i]);
    }
  }

  // The larger the values are beside the bound, the more room their rounding errors need.
  CUBELET_HOST_DEVICE void choose_lattice(Word largest, RecordHead& head) const {
    head.is_exact = block_.error_mode == ErrorMode::kLossless;
    head.fineness = 0;
    if constexpr (S::kFloat) {
      if (!is_linear(block_.values.type, block_.error_mode)) return;
      const double units = block_.by_plane
                               ? task_.most_units
                               : S::number(largest) / bit_cast<double>(block_.scale(0).unit);
      const int unit_bits = static_cast<int>(bit_cast<uint64_t>(units) >> 52) - 1022;
      const int fineness = min(S::kFractionBits - 1 - unit_bits, 10);
      head.is_exact = unit_bits > (S::kBits == 16 ? 11 : S::kFractionBits - 2);
      head.fineness = fineness < 2 || rules_.fixed_lattice ? 0 : fineness;
    }
  }

  CUBELET_HOST_DEVICE static void centre_window(Word lowest, Word highest, int shift,
                                                RecordHead& head) {
    head.shift = min<int>(shift, 8 * sizeof(Word) - kUpperBits);
    head.base =
        static_cast<Word>(highest - (highest - lowest) / 2 - (Word{kUpperBias} << head.shift));
  }

  CUBELET_HOST_DEVICE void choose_window_and_wavelet(const Lanes<Word> (&numbers)[kRows],
                                                     const Lanes<uint32_t>& present,
                                                     RecordHead& head) const {
    Lanes<Word> not_least{}, most{};
    for_rows([&](int i, int x) {
      const bool counts = (present[x] >> i & 1) != 0;
      not_least[x] = max<Word>(not_least[x], counts ? ~numbers[i][x] : 0);
      most[x] = max<Word>(most[x], counts ? numbers[i][x] : 0);
    });
    const Word highest = most_of_lanes([&](int x) { return most[x]; });
    const Word lowest = min<Word>(~most_of_lanes([&](int x) { return not_least[x]; }), highest);
    // The window is twice as wide as the sample.
    const int needed = bit_length<Word>((highest - lowest) >> (kUpperBits - 1));

    // What either predictor would miss by along x, in sixteenths.
    Lanes<int> uppers[kRows];
    for_rows([&](int i, int x) {
      uppers[i][x] = static_cast<int>((numbers[i][x] - lowest) >> needed & 0xffff);
    });
    Lanes<uint32_t> straight{}, curved{}, count{};
    each_lane([&](int x) {
      const uint32_t around =
          present.of(x - 3) & present.of(x - 1) & present.of(x + 1) & present.of(x + 3);
      const uint32_t usable = x >= 3 && x < kLanes - 3 ? around & present[x] : 0;
      CUBELET_UNROLL
      for (int i = 0; i < kRows; ++i) {
        const int near = uppers[i].of(x - 1) + uppers[i].of(x + 1);
        const int far = uppers[i].of(x - 3) + uppers[i].of(x + 3);
        const int miss = 16 * uppers[i][x] - 8 * near;
        const uint32_t counts = usable >> i & 1;
        straight[x] += counts * max(miss, -miss);
        curved[x] += counts * max(miss + far - near, near - far - miss);
        count[x] += counts;
      }
    });
    const uint32_t points = sum_of_lanes([&](int x) { return count[x]; });
    const uint32_t curved_sum = sum_of_lanes([&](int x) { return curved[x]; });
    // Four taps spread the rounding noise, so they must gain a fifth of a step.
    head.is_curved = sum_of_lanes([&](int x) { return straight[x]; }) > curved_sum + 3 * points;
    // Low bits that are noise cost nothing, and widen the window.
    const int noise_bits = bit_length(curved_sum / (16 * max(points, 1U)));
    centre_window(lowest, highest, needed == 0 ? 0 : needed + clamp(noise_bits - 4, 0, 3), head);
  }

  // Takes a lattice and a window that suit all the values, if that saves enough.
  CUBELET_HOST_DEVICE bool widen(const TurboState& state, Word lowest, Word highest,
                                 uint32_t listed, uint32_t findings, RecordHead& head) const {
    const Word low = S::from_key(lowest, flip_);
    const Word high = S::from_key(highest, flip_);
    RecordHead wide = head;
    choose_lattice(max(S::magnitude(low, flip_), S::magnitude(high, flip_)), wide);
    if (wide.is_exact && head.is_exact && (findings & kFoundOffLattice) == 0)
      wide.fineness = head.fineness;
    Lanes<Word> not_least{}, most{};
    with_lattice<S>(block_, wide, [&](auto kind) {
      using Lattice = typename decltype(kind)::Type;
      each_lane_in_turn([&](int z) {
        if (z >= shape_.z || state.lowest[z] > state.highest[z]) return;
        const auto lattice = lattice_of<Lattice>(block_, wide, z);
        const Word first = S::from_key(static_cast<Word>(state.lowest[z]), flip_);
        const Word last = S::from_key(static_cast<Word>(state.highest[z]), flip_);
        const Word a = lattice.round(first).number;
        const Word b = lattice.round(last).number;
        not_least[z] = ~(Lattice::kHasSigns && ((first ^ last) & S::kSign) != 0 ? 0 : min(a, b));
        most[z] = max(a, b);
      });
    });
    const Word least = ~most_of_lanes([&](int z) { return not_least[z]; });
    const Word largest = most_of_lanes([&](int z) { return most[z]; });
    centre_window(least, largest, bit_length<Word>((largest - least) >> kUpperBits), wide);
    const bool is_same_lattice = wide.is_exact == head.is_exact && wide.fineness == head.fineness;
    const bool had_room = static_cast<Word>(least - head.base) >> head.shift >> kUpperBits == 0 &&
                          static_cast<Word>(largest - head.base) >> head.shift >> kUpperBits == 0;
    const auto added_bits =
        static_cast<uint32_t>(max(wide.shift - head.shift, 0) * shape_.count() * 3 / 4);
    if ((is_same_lattice && had_room) || listed * kListedBits < added_bits + kBitsWorthRounding)
      return false;
    head = wide;
    return true;
  }

  // A block whose values all lie within the bound of one value becomes that: their mean, as the
  // sample tells it, or the nearest that holds the bound. Zeros stay zeros.
  CUBELET_HOST_DEVICE bool find_constant(Word lowest, Word highest, RecordHead& head,
                                         Word& worst) const {
    const Word low = S::from_key(lowest, flip_);
    const Word high = S::from_key(highest, flip_);
    if (lowest == highest) {
      head.common = low;
      return true;
    }
    if (block_.error_mode != ErrorMode::kAbsolute || head.is_exact || block_.by_plane ||
        rules_.fixed_lattice || rules_.keep_extremes || S::zero(low) || S::zero(high) ||
        S::negative(low, flip_) != S::negative(high, flip_)) {
      return false;
    }
    const auto above_low = [&](Word bits) -> double {
      if constexpr (S::kFloat) return static_cast<double>(S::number(bits)) - S::number(low);
      return static_cast<double>(S::key(bits, flip_) - lowest);
    };
    const uint64_t unit = block_.scale(0).unit;
    const double reach =
        S::kFloat ? 0.499 * bit_cast<double>(unit) : static_cast<double>(unit >> 1);
    const double span = above_low(high);
    if (!(span <= 2 * reach)) return false;

    Lanes<Word> bits[kRows];
    load_sample(bits);
    Lanes<uint32_t> shares{};
    for_rows([&](int i, int x) {
      shares[x] += x < shape_.x ? static_cast<uint32_t>(above_low(bits[i][x]) / span * 65536) : 0;
    });
    const double mean =
        span * (sum_of_lanes([&](int x) { return shares[x]; }) / (65536.0 * kRows * shape_.x));
    const double offset = clamp(mean, span - reach, reach);
    Word key = 0;
    if constexpr (S::kFloat) {
      key = S::key(S::from_number(static_cast<typename S::Float>(S::number(low) + offset)), 0);
    } else {
      key = lowest + static_cast<Word>(nearest(offset));
    }
    const Word constant = S::from_key(clamp(key, lowest, highest), flip_);
    using Lattice = std::conditional_t<S::kFloat, LinearLattice<S>, CountingLattice<S>>;
    const auto lattice = lattice_of<Lattice>(block_, head, 0);
    const Word error = max(lattice.error(constant, low), lattice.error(constant, high));
    if (error + (S::kFloat ? 1 : 0) > lattice.limit || rules_.is_fill(constant)) return false;
    head.common = constant;
    worst = error;
    return true;
  }

  [[nodiscard]] CUBELET_HOST_DEVICE Word likelier_extreme(Word lowest, Word highest) const {
    Lanes<Word> bits[kRows];
    load_sample(bits);
    Lanes<uint32_t> tops{};
    for_rows([&](int i, int x) { tops[x] += S::key(bits[i][x], flip_) == highest ? 1 : 0; });
    return S::from_key(sum_of_lanes([&](int x) { return tops[x]; }) > 1 ? highest : lowest, flip_);
  }

  const TurboTask& task_;
  const TurboBlock& block_;
  const TurboRules& rules_;
  Shape shape_;
  Word flip_;
};

}  // namespace cubelet::turbo
