// The sets of values that a block is rounded to, and the numbers that stand for their points.
// Each lattice passes through 0 and keeps order.
#pragma once

#include "codec/turbo/layout.hpp"

namespace cubelet::turbo {

// A float's unit is a normal number with a normal inverse, even after it has been made finer.
CUBELET_HOST_DEVICE double least_unit(Type type) {
  return type == Type::kF64 ? 0x1p-1020 : 0x1p-124;
}
CUBELET_HOST_DEVICE double most_unit(Type type) { return type == Type::kF64 ? 0x1p1020 : 0x1p124; }

// Whether the unit of a brick's scales is a double.
CUBELET_HOST_DEVICE bool is_linear(Type type, ErrorMode mode) {
  return is_float(type) && (mode == ErrorMode::kAbsolute || mode == ErrorMode::kAverage);
}

template <class Word>
struct Rounded {
  Word number;
  Word back;   // the bits of the point
  Word error;  // unsigned numbers that sort as the errors do
};

// The multiples of a step, for floats. The step is a little under twice the bound, to leave room
// for rounding in the stored type: the unit times 1 - 2^-fineness. At fineness 0 it is the power
// of two at or below the unit, which needs no such room.
template <class Kind>
class LinearLattice {
 public:
  using S = Kind;
  using Word = typename S::Word;
  using Float = typename S::Float;
  static constexpr bool kHasSigns = false;

  CUBELET_HOST_DEVICE LinearLattice(const TurboBlock& block, const RecordHead& head, int z) {
    const TurboScale scale = block.scale(z);
    const auto unit = bit_cast<double>(scale.unit);
    const auto shortfall = bit_cast<double>(uint64_t{1023U - head.fineness} << 52);
    step_ = static_cast<Float>(head.fineness == 0 ? bit_cast<double>(scale.unit >> 52 << 52)
                                                  : unit * (1 - shortfall));
    per_step_ = 1 / step_;
    // The error is itself rounded unless the step is a power of two, so it must be below the bound.
    const auto bound = static_cast<Float>(unit / 2);
    limit = bit_cast<Word>(bound) - (bound > unit / 2 ? 1 : 0) - (head.fineness == 0 ? 0 : 1);
    // Adding 0 leaves no -0, which devices would order differently.
    lowest_ = S::number(static_cast<Word>(scale.lowest)) + 0;
    highest_ = S::number(static_cast<Word>(scale.highest)) + 0;
    origin_ = block.by_plane ? bit_cast<Word>(lowest_ * per_step_ + kRounder) : 0;
  }

  [[nodiscard]] CUBELET_HOST_DEVICE Rounded<Word> round(Word bits) const {
    const Float rounded = S::number(bits) * per_step_ + kRounder;
    Float point = (rounded - kRounder) * step_;
    if constexpr (S::kBits == 16) point = clamp(point, -65504.F, 65504.F);
    const Word back = S::from_number(point);
    return {bit_cast<Word>(rounded) - origin_, back, error(back, bits)};
  }

  [[nodiscard]] CUBELET_HOST_DEVICE Word error(Word a, Word b) const {
    return bit_cast<Word>(absolute(S::number(a) - S::number(b)));
  }
  CUBELET_HOST_DEVICE static Float size_of_error(Word error) { return bit_cast<Float>(error); }
  // For errors of finite values.
  CUBELET_HOST_DEVICE static Word worse(Word a, Word b) {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(Word) == 4)
      return bit_cast<Word>(::fmax(size_of_error(a), size_of_error(b)));
#endif
    return max(a, b);
  }

  [[nodiscard]] CUBELET_HOST_DEVICE Word value(Word number, Word /*sign*/) const {
    const Float point = (bit_cast<Float>(number + origin_) - kRounder) * step_;
#ifdef __CUDA_ARCH__
    return S::from_number(::fmin(::fmax(point, lowest_), highest_));
#else
    return S::from_number(clamp(point, lowest_, highest_));
#endif
  }

  Word limit;  // the largest error that is within the bound

 private:
  // Adding it leaves the nearest whole number in the low bits.
  static constexpr Float kRounder = sizeof(Float) == 8 ? 0x1.8p52 : 0x1.8p23;

  Float step_, per_step_, lowest_, highest_;
  Word origin_;
};

// The multiples of a whole number: of integers, or of the bits of floats' magnitudes, which then
// move by a fraction of themselves. The step is odd, or in an exact block 2^fineness.
template <class Kind>
class CountingLattice {
 public:
  using S = Kind;
  using Word = typename S::Word;
  using Float = typename S::Float;
  static constexpr bool kHasSigns = S::kFloat;

  CUBELET_HOST_DEVICE CountingLattice(const TurboBlock& block, const RecordHead& head, int z)
      : flip_(S::sign_flip(block.values.type)) {
    const TurboScale scale = block.scale(z);
    step_ = head.is_exact ? Word{1} << head.fineness : static_cast<Word>(scale.unit);
    limit = head.is_exact ? 0 : step_ / 2;
    per_step_ = ~Word{0} / step_;
    first_point_ = flip_ % step_;
    if (first_point_ > limit) first_point_ -= step_;
    lowest_ = S::key(static_cast<Word>(scale.lowest), flip_);
    highest_ = S::key(static_cast<Word>(scale.highest), flip_);
    origin_ = 0;
    if (block.by_plane && !head.is_exact) origin_ = round(static_cast<Word>(scale.lowest)).number;
  }

  [[nodiscard]] CUBELET_HOST_DEVICE Rounded<Word> round(Word bits) const {
    const Word place = S::kFloat ? bits & (S::kSign - 1) : bits ^ flip_;
    const Word lifted = place + limit - first_point_;
    Word number = upper_product(lifted, per_step_);
    number += lifted - number * step_ >= step_ ? 1 : 0;
    Word point = number * step_ + first_point_;
    Word error = max(point, place) - min(point, place);
    if constexpr (S::kFloat) {
      // Zeros are marked, as are subnormal numbers, whose bits count for more than their share.
      const Word least = limit == 0 ? 1 : Word{1} << S::kFractionBits;
      error = place < least ? ~Word{0} : error;
      return {number, point | (bits & S::kSign), error};
    } else {
      return {number - origin_, min(point, S::kAll) ^ flip_, error};
    }
  }

  [[nodiscard]] CUBELET_HOST_DEVICE Word error(Word a, Word b) const {
    const Word first = S::key(a, flip_);
    const Word second = S::key(b, flip_);
    return max(first, second) - min(first, second);
  }
  CUBELET_HOST_DEVICE static Float size_of_error(Word error) {
    return S::kFloat ? 0 : static_cast<Float>(error);
  }

  CUBELET_HOST_DEVICE static Word worse(Word a, Word b) { return max(a, b); }

  // `sign` is 0 or 1.
  [[nodiscard]] CUBELET_HOST_DEVICE Word value(Word number, Word sign) const {
    Word key = (number + origin_) * step_ + first_point_;
    if constexpr (S::kFloat) key = S::key((key & (S::kSign - 1)) | sign << (S::kBits - 1), 0);
    return S::from_key(clamp(key, lowest_, highest_), flip_);
  }

  Word limit;

 private:
  CUBELET_HOST_DEVICE static Word upper_product(Word a, Word b) {
    using Product = std::conditional_t<sizeof(Word) == 8, __uint128_t, uint64_t>;
    return static_cast<Word>(Product{a} * b >> 8 * sizeof(Word));
  }

  Word flip_, step_, per_step_;
  Word first_point_;  // the key of point 0, which may lie below key 0
  Word lowest_, highest_, origin_;
};

template <class Lattice>
struct LatticeKind {
  using Type = Lattice;
};

// Calls `action` with the LatticeKind of a block.
template <class S, class Action>
CUBELET_HOST_DEVICE void with_lattice(const TurboBlock& block, const RecordHead& head,
                                      Action action) {
  if constexpr (S::kFloat) {
    if (!head.is_exact && block.error_mode != ErrorMode::kPointwise)
      return action(LatticeKind<LinearLattice<S>>{});
  }
  action(LatticeKind<CountingLattice<S>>{});
}

// Calls `action(lattice, z)` for each plane, on the team's warps.
template <class S, class Team, class Action>
CUBELET_HOST_DEVICE void on_each_plane(Team& team, const TurboBlock& block, const RecordHead& head,
                                       Action action) {
  with_lattice<S>(block, head, [&](auto kind) {
    using Lattice = typename decltype(kind)::Type;
    Lattice lattice(block, head, 0);
    team.planes(block.values.shape.z, [&](int z) {
      if (block.by_plane) lattice = Lattice(block, head, z);
      action(lattice, z);
    });
  });
}

// Stands in for a point that would pass for a missing value.
template <class S>
CUBELET_HOST_DEVICE typename S::Word beside(typename S::Word common) {
  return S::kFloat && common == 0 ? typename S::Word{1} << S::kFractionBits
                                  : (common + 1) & S::kAll;
}

}  // namespace cubelet::turbo
