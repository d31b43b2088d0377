#include "formats/chunk/lattice.hpp"

#include <cmath>

namespace cubelet {
namespace {

int mantissa_bits_of(Type type) {
  if (type == Type::kF16) return 10;
  return type == Type::kF32 ? 23 : 52;
}

// To the nearest multiple of 2^count. The result may wrap round.
uint64_t drop_bits(uint64_t value, int count) {
  if (count <= 0) return value;
  return (value + (uint64_t{1} << (count - 1))) >> count << count;
}

}  // namespace

Lattice::Lattice(Type type, Bound bound, std::vector<uint64_t> fills)
    : type_(type),
      bound_(bound),
      fills_(std::move(fills)),
      sign_(uint64_t{1} << (8 * size_of(type) - 1)),
      mantissa_bits_(mantissa_bits_of(type)),
      step_log2_(bound.value > 0 ? std::ilogb(bound.value) + 1 : 0) {}

bool Lattice::is_always_exact(uint64_t bits) const {
  const uint64_t magnitude = bits & (sign_ - 1);
  const uint64_t infinity = (sign_ - 1) >> mantissa_bits_ << mantissa_bits_;
  return (is_float(type_) && (magnitude == 0 || magnitude >= infinity)) ||
         std::find(fills_.begin(), fills_.end(), bits) != fills_.end();
}

uint64_t Lattice::round(uint64_t bits) const {
  if (bound_.value == 0 || is_always_exact(bits)) return bits;
  const uint64_t point = is_float(type_) ? round_float(bits) : round_integer(bits);
  if (point != 0) return is_always_exact(point) ? bits : point;
  const auto is_zero = [&](uint64_t fill) {
    return fill == 0 || (is_float(type_) && fill == sign_);
  };
  return std::any_of(fills_.begin(), fills_.end(), is_zero) ? bits : 0;
}

uint64_t Lattice::round_float(uint64_t bits) const {
  const uint64_t sign = bits & sign_;
  const uint64_t magnitude = bits ^ sign;
  const auto exponent = static_cast<int>(magnitude >> mantissa_bits_);
  if (bound_.kind == BoundKind::kPointwise) {
    // Subnormal numbers have fewer significant bits than their place suggests.
    return exponent == 0 ? bits : sign | drop_bits(magnitude, mantissa_bits_ + step_log2_);
  }
  const auto bias = static_cast<int>(sign_ >> (mantissa_bits_ + 1)) - 1;
  const int dropped = step_log2_ - (std::max(exponent, 1) - bias - mantissa_bits_);
  if (dropped <= mantissa_bits_) {
    const uint64_t rounded = drop_bits(magnitude, dropped);
    return rounded == 0 ? 0 : sign | rounded;
  }
  const bool half_a_step = dropped == mantissa_bits_ + 1 && exponent > 0;
  return half_a_step ? sign | static_cast<uint64_t>(exponent + 1) << mantissa_bits_ : 0;
}

uint64_t Lattice::round_integer(uint64_t bits) const {
  const uint64_t all = sign_ | (sign_ - 1);
  const bool negative = is_signed_integer(type_) && (bits & sign_) != 0;
  const uint64_t magnitude = negative ? (0 - bits) & all : bits;
  const uint64_t most = is_signed_integer(type_) ? sign_ - (negative ? 0 : 1) : all;
  uint64_t step = 0;
  if (bound_.kind == BoundKind::kPointwise) {
    step = uint64_t{1} << std::max(0, static_cast<int>(std::bit_width(magnitude)) - 1 + step_log2_);
  } else {
    step = 2 * static_cast<uint64_t>(std::min(bound_.value, 0x1p62)) + 1;
  }
  const uint64_t rest = magnitude % step;
  const bool up = rest > step / 2;
  if (up && step - rest > most - magnitude) return bits;
  const uint64_t rounded = magnitude - rest + (up ? step : 0);
  return negative ? (0 - rounded) & all : rounded;
}

}  // namespace cubelet
