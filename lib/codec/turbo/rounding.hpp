// Rounds a plane of values to a lattice, checks each, and puts the upper parts of their numbers in
// the tile. A lane owns a column.
#pragma once

#include "codec/turbo/lattices.hpp"
#include "codec/turbo/masks.hpp"

namespace cubelet::turbo {

// What all the bricks of a call are held to.
struct TurboRules {
  uint64_t fills[kMaxFills + 1];  // with both zeros, if a float's zero is one
  int fill_count;
  uint64_t lowest_key;  // values outside these two are missing
  uint64_t highest_key;
  bool fixed_lattice;
  bool keep_extremes;

  [[nodiscard]] CUBELET_HOST_DEVICE bool is_fill(uint64_t bits) const {
    bool found = false;
    CUBELET_NO_UNROLL
    for (int i = 0; i < fill_count; ++i) found |= bits == fills[i];
    return found;
  }
};

// The ends of the keys in a plane. Of float32, the ends of the bits cost less than keys do.
template <class S>
class KeyEnds {
 public:
  using Word = typename S::Word;

  CUBELET_HOST_DEVICE explicit KeyEnds(Word flip) : flip_(flip) {
    each_lane([&](int x) {
      least_[x] = ~Word{0};
      most_[x] = 0;
      most_signed_[x] = INT32_MIN;
    });
  }

  // Two at once, as a GPU has one instruction for that.
  CUBELET_HOST_DEVICE void add(int x, Word a, Word b) {
    if constexpr (kByBits) {
      most_signed_[x] = max(most_signed_[x], max(bit_cast<int32_t>(a), bit_cast<int32_t>(b)));
    } else {
      a = S::key(a, flip_);
      b = S::key(b, flip_);
    }
    least_[x] = min(least_[x], min(a, b));
    most_[x] = max(most_[x], max(a, b));
  }

  [[nodiscard]] CUBELET_HOST_DEVICE Word lowest() const {
    return least_of_lanes([&](int x) {
      return kByBits ? min(S::key(least_[x], 0), S::key(most_[x], 0)) : least_[x];
    });
  }
  [[nodiscard]] CUBELET_HOST_DEVICE Word highest() const {
    return most_of_lanes([&](int x) {
      return kByBits ? max(S::key(least_[x], 0), S::key(most_signed_[x], 0)) : most_[x];
    });
  }

 private:
  static constexpr bool kByBits = S::kFloat && S::kBits == 32;

  Lanes<Word> least_, most_;
  Lanes<int32_t> most_signed_;
  Word flip_;
};

// For a block that is not rounded after all.
CUBELET_HOST_DEVICE void forget_errors(TurboState& state, uint64_t worst) {
  each_lane([&](int z) {
    state.worst[z] = worst;
    state.squares[z] = 0;
  });
}

// A plane's findings.
inline constexpr uint8_t kFoundMarks = 1;
inline constexpr uint8_t kFoundSecond = 2;
inline constexpr uint8_t kFoundCommonPoint = 4;
inline constexpr uint8_t kFoundOffLattice = 8;  // a value that is not missing, and no zero
inline constexpr uint8_t kFoundLongList = 16;   // of a whole block, on a lattice that has loss

template <class Lattice>
class PlaneRounder {
 public:
  using S = typename Lattice::S;
  using Word = typename S::Word;
  using Float = typename S::Float;

  // `per_bound` is 0 unless errors are to be summed.
  CUBELET_HOST_DEVICE PlaneRounder(const Lattice& lattice, const TurboBlock& block,
                                   const TurboRules& rules, double per_bound, TurboTile tile,
                                   TurboState& state, int z)
      : lattice_(lattice),
        block_(block),
        rules_(rules),
        tile_(tile),
        state_(state),
        z_(z),
        shape_(block.values.shape),
        flip_(S::sign_flip(block.values.type)),
        base_(static_cast<Word>(state.head.base)),
        shift_(state.head.shift),
        per_bound_(static_cast<Float>(per_bound)) {}

  // Takes it that no value needs a mark, and says afterwards whether that was so.
  CUBELET_HOST_DEVICE bool round_unmarked() {
    constexpr int kRows = kPlainRowsAtOnce<Word>;
    Columns columns{};
    Lanes<Word> uppers{};
    KeyEnds<S> ends(flip_);
    const auto rows = block_.rows<S>(z_);
    CUBELET_NO_UNROLL
    for (int first = 0; first < rows_to_pass<kRows>(shape_.y); first += kRows) {
      Lanes<Word> bits[kRows], errors[kRows];
      rows.load(first, bits);
      each_lane([&](int x) {
        uint32_t signs = 0;
        CUBELET_UNROLL
        for (int i = 0; i < kRows; ++i) {
          const Rounded<Word> rounded = lattice_.round(bits[i][x]);
          const Word upper = (rounded.number - base_) >> shift_;
          if (i % 2 == 0) ends.add(x, bits[i][x], bits[min(i + 1, kRows - 1)][x]);
          columns.worst[x] = Lattice::worse(columns.worst[x], errors[i][x] = rounded.error);
          uppers[x] |= upper;
          signs |= static_cast<uint32_t>(bits[i][x] >> (S::kBits - 1)) << i;
          tile_.at(z_, first, i, x) = static_cast<int16_t>(upper - kUpperBias);
        }
        if constexpr (Lattice::kHasSigns) columns.second[x] |= signs << first;
      });
      add_squares(first, errors, columns);
    }
    const Word least = ends.lowest();
    const Word most = ends.highest();
    if (least < rules_.lowest_key || most > rules_.highest_key || meets_fill(least, most) ||
        lanes_where([&](int x) {
          return CUBELET_EITHER(columns.worst[x] > lattice_.limit, uppers[x] >> kUpperBits != 0);
        }) != 0) {
      return false;
    }
    note</*kHasMarks=*/false>(columns, least, most, 0);
    in_first_lane([&] {
      state_.rows[z_] = first_bits(shape_.y);
      state_.listed_count[z_] = 0;
    });
    return true;
  }

  CUBELET_HOST_DEVICE void round_and_mark() {
    constexpr int kRows = kRowsAtOnce;
    const auto common = static_cast<Word>(state_.head.common);
    const auto lowest_key = static_cast<Word>(rules_.lowest_key);
    const auto highest_key = static_cast<Word>(rules_.highest_key);
    const Word stand_in = beside<S>(common);
    const Word stand_in_key = S::key(stand_in, flip_);
    const bool avoids = rules_.is_fill(common) && !rules_.is_fill(stand_in) &&
                        !Lattice::kHasSigns && stand_in_key >= lowest_key &&
                        stand_in_key <= highest_key;
    Columns columns{};
    Lanes<uint32_t> findings{}, held;
    each_lane([&](int x) { held[x] = kUpperBias; });
    const auto rows = block_.rows<S>(z_);
    CUBELET_NO_UNROLL
    for (int first = 0; first < shape_.y; first += kRows) {
      Lanes<Word> bits[kRows], backs[kRows], errors[kRows];
      Lanes<uint32_t> uppers[kRows];
      Lanes<uint32_t> fills{}, unfit{};  // a bit for each of these rows
      rows.load(first, bits);
      each_lane([&](int x) {
        CUBELET_UNROLL
        for (int i = 0; i < kRows; ++i) {
          const Rounded<Word> rounded = lattice_.round(bits[i][x]);
          backs[i][x] = rounded.back;
          errors[i][x] = rounded.error;
          uppers[i][x] =
              static_cast<uint32_t>(min((rounded.number - base_) >> shift_, Word{1} << kUpperBits));
        }
      });
      if (avoids) {
        each_lane([&](int x) {
          CUBELET_UNROLL
          for (int i = 0; i < kRows; ++i) {
            const bool moves = CUBELET_BOTH(backs[i][x] == common, bits[i][x] != common);
            const Word error = max(errors[i][x], lattice_.error(stand_in, bits[i][x]));
            errors[i][x] = moves ? error : errors[i][x];
            backs[i][x] = moves ? stand_in : backs[i][x];
            findings[x] |= moves ? kFoundCommonPoint : 0;
          }
        });
      }
      CUBELET_NO_UNROLL
      for (int f = 0; f < rules_.fill_count; ++f) {
        const auto fill = static_cast<Word>(rules_.fills[f]);
        each_lane([&](int x) {
          CUBELET_UNROLL
          for (int i = 0; i < kRows; ++i) {
            fills[x] |= bits[i][x] == fill ? 1U << i : 0;
            unfit[x] |= backs[i][x] == fill ? 1U << i : 0;
          }
        });
      }
      CUBELET_NO_UNROLL
      for (int end = 0; end < 2 && state_.keeps_extremes; ++end) {
        const auto extreme = static_cast<Word>(state_.extremes[end]);
        each_lane([&](int x) {
          CUBELET_UNROLL
          for (int i = 0; i < kRows; ++i)
            unfit[x] |= CUBELET_BOTH(bits[i][x] == extreme, errors[i][x] != 0) ? 1U << i : 0;
        });
      }
      each_lane([&](int x) {
        uint32_t marks = 0, second = 0;
        CUBELET_UNROLL
        for (int i = 0; i < kRows; ++i) {
          const Word key = S::key(bits[i][x], flip_);
          const bool is_invalid = CUBELET_EITHER(key<lowest_key, key> highest_key);
          const bool is_missing = CUBELET_EITHER(is_invalid, has_row(fills[x], i));
          const bool is_off = errors[i][x] > lattice_.limit;
          const bool is_unfit = (uppers[i][x] >> kUpperBits | (unfit[x] >> i & 1)) != 0;
          const bool is_marked = CUBELET_EITHER(CUBELET_EITHER(is_missing, is_off), is_unfit);
          const bool is_negative = Lattice::kHasSigns && bits[i][x] >> (S::kBits - 1) != 0;
          const bool is_second = CUBELET_EITHER(CUBELET_BOTH(is_marked, bits[i][x] != common),
                                                CUBELET_BOTH(!is_marked, is_negative));
          if constexpr (!std::is_same_v<Lattice, LinearLattice<S>>) {
            const bool is_excused = CUBELET_EITHER(is_missing, S::zero(bits[i][x]));
            findings[x] |= CUBELET_BOTH(is_off, !is_excused) ? kFoundOffLattice : 0;
          }
          columns.not_lowest[x] = max<Word>(columns.not_lowest[x], is_missing ? 0 : ~key);
          columns.highest[x] = max<Word>(columns.highest[x], is_missing ? 0 : key);
          columns.worst[x] = max(columns.worst[x], errors[i][x] = is_marked ? 0 : errors[i][x]);
          marks |= is_marked ? 1U << i : 0;
          second |= is_second ? 1U << i : 0;
          held[x] = is_marked ? held[x] : uppers[i][x];
          tile_.at(z_, first, i, x) = static_cast<int16_t>(held[x] - kUpperBias);
        }
        columns.marks[x] |= marks << first;
        columns.second[x] |= second << first;
      });
      add_squares(first, errors, columns);
    }
    note</*kHasMarks=*/true>(columns, ~most_of_lanes([&](int x) { return columns.not_lowest[x]; }),
                             most_of_lanes([&](int x) { return columns.highest[x]; }),
                             or_of_lanes([&](int x) { return findings[x]; }));
    count_marks(columns.marks, columns.second, shape_, z_, state_);
    fill_first_gaps(columns.marks);
  }

 private:
  // Of each column.
  struct Columns {
    Lanes<Word> not_lowest, highest, worst;
    Lanes<float> squares;
    Lanes<uint32_t> marks, second;
  };

  template <int kRows>
  CUBELET_HOST_DEVICE void add_squares(int first, const Lanes<Word> (&errors)[kRows],
                                       Columns& columns) const {
    if (per_bound_ == 0) return;
    keep_branch();
    each_lane([&](int x) {
      CUBELET_UNROLL
      for (int i = 0; i < kRows; ++i) {
        const auto share = static_cast<float>(Lattice::size_of_error(errors[i][x]) * per_bound_);
        columns.squares[x] += first + i < shape_.y ? share * share : 0;
      }
    });
  }

  // Whether a fill value lies among these keys, or among the points that they round to.
  [[nodiscard]] CUBELET_HOST_DEVICE bool meets_fill(Word least, Word most) const {
    if (rules_.fill_count == 0) return false;
    const auto rounded = [&](Word key) {
      return S::key(lattice_.round(S::from_key(key, flip_)).back, flip_);
    };
    least = min(least, rounded(least));
    most = max(most, rounded(most));
    bool meets = false;
    CUBELET_NO_UNROLL
    for (int i = 0; i < rules_.fill_count; ++i) {
      const Word key = S::key(static_cast<Word>(rules_.fills[i]), flip_);
      meets |= key >= least && key <= most;
    }
    return meets;
  }

  // A marked value has taken the number above it. Those with none take the column's first, or
  // the numbers of the nearest column that has any.
  CUBELET_HOST_DEVICE void fill_first_gaps(const Lanes<uint32_t>& marks) const {
    Lanes<uint32_t> gap;
    each_lane_in_turn([&](int x) { gap[x] = ones_in(marks[x] & ~(marks[x] + 1)); });
    const uint32_t filled =
        lanes_where([&](int x) { return CUBELET_BOTH(x < shape_.x, gap[x] < 0U + shape_.y); });
    const uint32_t longest = most_of_lanes([&](int x) { return gap[x]; });
    if (filled == 0 || longest == 0) return;
    sync_lanes();
    each_lane_in_turn([&](int x) {
      const uint32_t before = filled & first_bits(x + 1);
      const int source = before != 0 ? bit_length(before) - 1 : trailing_zeros(filled);
      const auto first = static_cast<int>(gap.of(source));
      for (int y = 0; y < static_cast<int>(gap[x]); ++y)
        tile_.at(z_, y, x) = tile_.at(z_, max(y, first), source);
    });
  }

  template <bool kHasMarks>
  CUBELET_HOST_DEVICE void note(Columns& columns, Word lowest, Word highest,
                                uint32_t findings) const {
    each_lane([&](int x) {
      const uint32_t rows = x < shape_.x ? first_bits(shape_.y) : 0;
      state_.masks[kMarks][z_][x] = columns.marks[x] &= rows;
      state_.masks[kSecondMask][z_][x] = columns.second[x] &= rows;
    });
    if constexpr (kHasMarks || Lattice::kHasSigns) {
      findings |= or_of_lanes([&](int x) {
        return min(columns.marks[x], 1U) * kFoundMarks | min(columns.second[x], 1U) * kFoundSecond;
      });
    }
    const Word worst = most_of_lanes([&](int x) { return columns.worst[x]; });
    const uint32_t squares = per_bound_ == 0 ? 0 : sum_of_lanes([&](int x) {
      const auto units = static_cast<uint32_t>(static_cast<int>(columns.squares[x] / kSquareUnit));
      return x < shape_.x ? units + (columns.worst[x] != 0 ? 1 : 0) : 0;
    });
    in_first_lane([&] {
      state_.lowest[z_] = lowest > highest ? ~uint64_t{0} : lowest;
      state_.highest[z_] = highest;
      state_.worst[z_] = block_.error_mode == ErrorMode::kAverage && per_bound_ == 0 ? 0 : worst;
      state_.squares[z_] = squares;
      state_.findings[z_] = static_cast<uint8_t>(findings);
    });
  }

  const Lattice& lattice_;
  const TurboBlock& block_;
  const TurboRules& rules_;
  TurboTile tile_;
  TurboState& state_;
  int z_;
  Shape shape_;
  Word flip_, base_;
  int shift_;
  Float per_bound_;
};

}  // namespace cubelet::turbo
