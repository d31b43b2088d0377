// "From work values to values".
#include "conformance/plain/values.hpp"

#include <bit>
#include <cmath>

namespace plain {
namespace {

using Integer = __int128_t;

Integer integer_of(Type type, uint64_t bits) {
  const bool negative = type.kind == 'i' && (bits & sign_bit(type)) != 0;
  return bits - (negative ? Integer{1} << type.bits : 0);
}

// A number that sorts as the values do, with -0 before +0.
Integer rank_of(Type type, uint64_t bits) {
  if (type.kind != 'f') return integer_of(type, bits);
  return bits >= sign_bit(type) ? Integer{sign_bit(type)} - 1 - bits : Integer{bits};
}

uint64_t held(const Scale& scale, Integer rank) {
  const Type type = scale.type;
  rank = clamp(rank, rank_of(type, scale.lowest), rank_of(type, scale.highest));
  if (type.kind == 'f' && rank < 0) rank = sign_bit(type) - 1 - rank;
  return low_bits(type, static_cast<uint64_t>(rank));
}

double power_of_two(double x) {
  x = clamp(x, -1100.0, 1100.0);
  const double n = std::rint(x);
  const double t = (x - n) * 0.6931471805599453;
  double s = 1;
  for (int k = 13; k >= 1; --k) s = s * (t * (1.0 / k)) + 1;
  const int h = static_cast<int>(n) / 2;
  return (s * std::ldexp(1.0, h)) * std::ldexp(1.0, static_cast<int>(n) - h);
}

uint64_t pointwise_value(const Scale& scale, double w, bool negative) {
  const Type type = scale.type;
  const double largest =
      std::max(std::abs(number_of(type, scale.lowest)), std::abs(number_of(type, scale.highest)));
  const double size = std::min(power_of_two(std::fma(w, scale.unit, scale.log_base)), largest);
  if (type.kind == 'f')
    return held(scale, rank_of(type, float_bits(type, negative ? -size : size)));
  const auto whole = static_cast<Integer>(std::min(std::rint(size), 0x1p64 - 0x1p11));
  return held(scale, negative ? -whole : whole);
}

template <class Carrier>
uint64_t linear_value(const Scale& scale, Carrier w) {
  const Type type = scale.type;
  const auto unit = static_cast<Carrier>(scale.unit);
  if (type.kind == 'f') {
    const auto lowest = static_cast<Carrier>(number_of(type, scale.lowest));
    const auto highest = static_cast<Carrier>(number_of(type, scale.highest));
    const bool from_zero = scale.anchored && lowest <= 0 && highest >= 0;
    const Carrier base = from_zero ? 0 : (lowest * Carrier{0.5} + highest * Carrier{0.5}) + 0;
    return float_bits(type, clamp(std::fma(w, unit, base), lowest, highest));
  }
  const Integer lowest = integer_of(type, scale.lowest);
  const Integer highest = integer_of(type, scale.highest);
  const Carrier limit = type.bits == 64 ? 0x1p63 : 0x1p31;
  const bool from_zero = scale.anchored && lowest == 0 && highest < static_cast<Integer>(limit);
  const Integer base = from_zero ? 0 : highest - (highest - lowest) / 2;
  const Carrier offset = clamp(std::rint(w * unit), -limit, std::nextafter(limit, Carrier{0}));
  return held(scale, base + static_cast<Integer>(offset));
}

}  // namespace

double number_of(Type type, uint64_t bits) {
  if (type.kind != 'f') return static_cast<double>(integer_of(type, bits));
  if (type.bits == 64) return std::bit_cast<double>(bits);
  if (type.bits == 32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  const int exponent = static_cast<int>(bits / 1024 % 32);
  if (exponent == 31) return NAN;
  const auto digits = static_cast<double>(bits % 1024 + (exponent > 0 ? 1024 : 0));
  return std::ldexp(bits >= 0x8000 ? -digits : digits, std::max(exponent, 1) - 25);
}

uint64_t float_bits(Type type, double number) {
  if (type.bits == 64) return std::bit_cast<uint64_t>(number);
  const auto single = static_cast<float>(number);
  if (type.bits == 32) return std::bit_cast<uint32_t>(single);
  const int exponent = std::max(single == 0 ? -14 : std::ilogb(single), -14);
  const auto digits = static_cast<int>(std::rint(std::ldexp(std::abs(single), 10 - exponent)));
  return (std::signbit(single) ? 0x8000 : 0) + 1024 * (exponent + 14) + digits;
}

bool is_sound(const Scale& scale) {
  return scale.unit >= (scale.wide ? 0x1p-1000 : 0x1p-100) &&
         scale.unit <= (scale.wide ? 0x1p1020 : 0x1p100) &&
         std::isfinite(number_of(scale.type, scale.lowest)) &&
         std::isfinite(number_of(scale.type, scale.highest)) &&
         rank_of(scale.type, scale.lowest) <= rank_of(scale.type, scale.highest);
}

uint64_t value_of_work(const Scale& scale, double w, bool negative) {
  if (scale.pointwise) return pointwise_value(scale, w, negative);
  if (scale.wide || scale.type.bits == 64) return linear_value(scale, w);
  return linear_value(scale, static_cast<float>(w));
}

uint64_t ordered_value(Type type, int64_t n, int shift) {
  const auto bits = static_cast<uint64_t>(n);
  if (type.kind != 'f')
    return low_bits(type, bits << shift) ^ (type.kind == 'u' ? sign_bit(type) : 0);
  return ((n < 0 ? ~bits : bits) << shift & (sign_bit(type) - 1)) | (n < 0 ? sign_bit(type) : 0);
}

}  // namespace plain
