// The integers that the exact modes predict in place of values. A value that its number does not
// give back is stored as it is.
//
//   ordered       the value's rank among all bit patterns
//   fixed point   a float, cut off at the last place of the block's largest; the bits below are
//                 its tail. So a value costs as much as its own last place asks, whatever its sign.
//   binary        the value times 2^exponent
//   decimal       the value times 10^exponent
//   palette       the value's rank among those of the brick
//   phased        as binary, less a fraction for each plane: what unpacking GRIB gives
#pragma once

#include "codec/blocks/block.hpp"
#include "codec/blocks/logarithm.hpp"
#include "codec/blocks/value_map.hpp"

namespace cubelet {

inline constexpr int kMaxDecimals = 12;
inline constexpr int kMaxBinaryExponent = 1000;
inline constexpr int kPhaseBits = 24;
inline constexpr int kMaxPalette = 1 << 15;

// No table has this key, though a palette may: it is then the last.
inline constexpr uint64_t kEmptySlot = ~uint64_t{0};

CUBELET_HOST_DEVICE uint32_t first_slot(uint64_t key, int slot_bits) {
  return static_cast<uint32_t>((key ^ key >> 29) * 0x9e3779b97f4a7c15 >> (64 - slot_bits));
}

// The slot that holds `key`, or else an empty one.
CUBELET_HOST_DEVICE uint32_t slot_of(const Palette& palette, uint64_t key) {
  uint32_t slot = first_slot(key, palette.slot_bits);
  while (palette.slots[slot] != key && palette.slots[slot] != kEmptySlot) {
    slot = (slot + 1) & ((1U << palette.slot_bits) - 1);
  }
  return slot;
}

CUBELET_HOST_DEVICE int rank_of(const Palette& palette, uint64_t key) {
  const uint32_t slot = slot_of(palette, key);
  return palette.slots[slot] == kEmptySlot ? palette.count - 1 : palette.ranks[slot];
}

// Works on bits alone, so that one copy of each loop serves every type.
class Numberer {
 public:
  CUBELET_HOST_DEVICE Numberer(const ValueMap& map, Numbering numbering)
      : Numberer(map.palette, map.type, numbering) {}
  CUBELET_HOST_DEVICE Numberer(const Palette& palette, const Type& type, Numbering numbering)
      : palette_(palette),
        numbering_(numbering),
        type_(type),
        fraction_bits_(type == Type::kF64 ? 52 : (type == Type::kF32 ? 23 : 10)),
        sign_(uint64_t{1} << (8 * size_of(type) - 1)),
        flip_(is_signed_integer(type) ? sign_ : 0) {
    if (numbering.kind == Numbering::kBinary || has_phases())
      factor_ = power_of_two(numbering.exponent);
    for (int i = 0; numbering.kind == Numbering::kDecimal && i < numbering.exponent; ++i) {
      factor_ *= 10;
    }
  }

  [[nodiscard]] CUBELET_HOST_DEVICE int64_t number(uint64_t bits) const {
    if (numbering_.kind == Numbering::kFixedPoint) {
      const auto size = static_cast<int64_t>(significand(bits) >> min(cut_of(bits), 63));
      return (bits & sign_) != 0 ? -size : size;
    }
    if (numbering_.kind == Numbering::kPalette) return rank_of(palette_, key_of(type_, bits));
    if (numbering_.kind != Numbering::kOrdered) {
      return static_cast<int64_t>(nearest(clamp(real(bits) * factor_ - phase_, -0x1p52, 0x1p52)));
    }
    if (!is_float(type_)) return static_cast<int64_t>((bits ^ flip_) - sign_) >> numbering_.shift;
    const auto size = static_cast<int64_t>((bits & (sign_ - 1)) >> numbering_.shift);
    return (bits & sign_) != 0 ? ~size : size;
  }

  [[nodiscard]] CUBELET_HOST_DEVICE bool has_phases() const {
    return numbering_.kind == Numbering::kPhased;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE uint32_t phase_of(uint64_t bits) const {
    const double steps = clamp(real(bits) * factor_, -0x1p52, 0x1p52);
    return static_cast<uint32_t>((steps - floor(steps)) * (1 << kPhaseBits)) % (1 << kPhaseBits);
  }
  [[nodiscard]] CUBELET_HOST_DEVICE Numberer at_phase(uint64_t phase) const {
    Numberer shifted = *this;
    shifted.phase_ = static_cast<double>(phase) / (1 << kPhaseBits);
    return shifted;
  }

  [[nodiscard]] CUBELET_HOST_DEVICE bool has_tails() const {
    return numbering_.kind == Numbering::kFixedPoint;
  }
  // These two are for numberings that have tails.
  [[nodiscard]] CUBELET_HOST_DEVICE int tail_width(int64_t number) const {
    return number == 0 ? 0 : cut_for(magnitude(number)) - numbering_.shift;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE uint64_t tail(uint64_t bits, int width) const {
    return bits >> numbering_.shift & ((uint64_t{1} << width) - 1);
  }

  [[nodiscard]] CUBELET_HOST_DEVICE uint64_t bits(int64_t number, uint64_t tail) const {
    const uint64_t sign = number < 0 ? sign_ : 0;
    if (numbering_.kind == Numbering::kFixedPoint) {
      const int cut = cut_for(magnitude(number));
      const uint64_t size =
          (static_cast<uint64_t>(numbering_.exponent - cut - 1) << fraction_bits_) +
          (magnitude(number) << cut | tail << numbering_.shift);
      return number == 0 ? 0 : (size & (sign_ - 1)) | sign;
    }
    if (numbering_.kind == Numbering::kPalette) {
      return bits_of_key(type_, palette_.keys[clamp<int64_t>(number, 0, palette_.count - 1)]);
    }
    if (numbering_.kind != Numbering::kOrdered) {
      const double value = (static_cast<double>(number) + phase_) / factor_;
      return type_ == Type::kF64
                 ? bit_cast<uint64_t>(value)
                 : bit_cast<uint32_t>(static_cast<float>(clamp(value, -0x1p127, 0x1p127)));
    }
    const auto word = static_cast<uint64_t>(is_float(type_) && number < 0 ? ~number : number)
                      << numbering_.shift;
    return is_float(type_) ? (word & (sign_ - 1)) | sign
                           : ((word + sign_) ^ flip_) & (2 * sign_ - 1);
  }

  // Whether `number` gives `original` back.
  [[nodiscard]] CUBELET_HOST_DEVICE bool keeps(int64_t number, uint64_t original) const {
    if (has_tails()) return CUBELET_EITHER(number != 0, original == 0);
    return numbering_.kind == Numbering::kOrdered || numbering_.kind == Numbering::kPalette ||
           bits(number, 0) == original;
  }

  // Of a float: its significand counts in steps of 2^scale, give or take the type's own bias.
  [[nodiscard]] CUBELET_HOST_DEVICE int scale(uint64_t bits) const {
    return max(static_cast<int>((bits & (sign_ - 1)) >> fraction_bits_), 1);
  }
  [[nodiscard]] CUBELET_HOST_DEVICE uint64_t significand(uint64_t bits) const {
    return (bits & (sign_ - 1)) - (static_cast<uint64_t>(scale(bits) - 1) << fraction_bits_);
  }

 private:
  CUBELET_HOST_DEVICE static uint64_t magnitude(int64_t number) {
    return number < 0 ? 0 - static_cast<uint64_t>(number) : number;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE double real(uint64_t bits) const {
    return type_ == Type::kF64 ? bit_cast<double>(bits)
                               : bit_cast<float>(static_cast<uint32_t>(bits));
  }
  // As bit_length, up to a double's 53. AVX2 counts no bits, so the host reads an exponent.
  CUBELET_HOST_DEVICE static int length_of(uint64_t size) {
#ifdef __CUDA_ARCH__
    return bit_length(size);
#else
    const double real = bit_cast<double>(size | bit_cast<uint64_t>(0x1p52)) - (0x1p52 - 0.5);
    return size >> 52 != 0 ? 53 : static_cast<int>(bit_cast<uint64_t>(real) >> 52) - 1022;
#endif
  }
  // The low bits of a significand that its number lacks, from either.
  [[nodiscard]] CUBELET_HOST_DEVICE int cut_of(uint64_t bits) const {
    return max(numbering_.exponent - scale(bits), 0);
  }
  [[nodiscard]] CUBELET_HOST_DEVICE int cut_for(uint64_t size) const {
    return max<int>(min(fraction_bits_ + 1 - length_of(size), numbering_.exponent - 1),
                    numbering_.shift);
  }

  Palette palette_;
  Numbering numbering_;
  Type type_;
  int fraction_bits_;
  uint64_t sign_, flip_;
  double factor_ = 1;
  double phase_ = 0;
};

}  // namespace cubelet
