// "From work values to values": the arithmetic of the stored types.
#include <algorithm>
#include <cmath>

#include "conformance/v1/plain/body.hpp"

namespace plain {
namespace {

using Integer = __int128_t;

template <class T>
T clamp(T v, T low, T high) {
  const T t = v > low ? v : low;
  return t < high ? t : high;
}

uint64_t sign_bit(Type type) { return uint64_t{1} << (type.bits - 1); }
uint64_t low_bits(Type type, uint64_t n) { return n & (2 * sign_bit(type) - 1); }

Integer integer_of(Type type, uint64_t bits) {
  const bool negative = type.kind == 'i' && (bits & sign_bit(type)) != 0;
  return bits - (negative ? Integer{1} << type.bits : 0);
}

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

// A number that sorts as the values do, with -0 before +0.
Integer rank_of(Type type, uint64_t bits) {
  if (type.kind != 'f') return integer_of(type, bits);
  return bits >= sign_bit(type) ? Integer{sign_bit(type)} - 1 - bits : Integer{bits};
}

uint64_t held(const Body& body, Integer rank) {
  const Type type = body.type;
  rank = clamp(rank, rank_of(type, body.lowest), rank_of(type, body.highest));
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

uint64_t pointwise_value(const Body& body, double w, bool negative) {
  const Type type = body.type;
  const double largest =
      std::max(std::abs(number_of(type, body.lowest)), std::abs(number_of(type, body.highest)));
  const double size = std::min(power_of_two(std::fma(w, body.unit, body.log_base)), largest);
  if (type.kind == 'f') return held(body, rank_of(type, float_bits(type, negative ? -size : size)));
  const auto whole = static_cast<Integer>(std::min(std::rint(size), 0x1p64 - 0x1p11));
  return held(body, negative ? -whole : whole);
}

template <class Carrier>
uint64_t linear_value(const Body& body, Carrier w) {
  const Type type = body.type;
  const auto unit = static_cast<Carrier>(body.unit);
  if (type.kind == 'f') {
    const auto lowest = static_cast<Carrier>(number_of(type, body.lowest));
    const auto highest = static_cast<Carrier>(number_of(type, body.highest));
    const Carrier base = (lowest * Carrier{0.5} + highest * Carrier{0.5}) + 0;
    return float_bits(type, clamp(std::fma(w, unit, base), lowest, highest));
  }
  const Integer highest = integer_of(type, body.highest);
  const Integer base = highest - (highest - integer_of(type, body.lowest)) / 2;
  const Carrier limit = type.bits == 64 ? 0x1p63 : 0x1p31;
  const Carrier offset = clamp(std::rint(w * unit), -limit, std::nextafter(limit, Carrier{0}));
  return held(body, base + static_cast<Integer>(offset));
}

}  // namespace

bool range_is_sound(const Body& body) {
  return std::isfinite(number_of(body.type, body.lowest)) &&
         std::isfinite(number_of(body.type, body.highest)) &&
         rank_of(body.type, body.lowest) <= rank_of(body.type, body.highest);
}

uint64_t value_of_work(const Body& body, double w, bool negative) {
  if (body.pointwise) return pointwise_value(body, w, negative);
  if (body.wide || body.type.bits == 64) return linear_value(body, w);
  return linear_value(body, static_cast<float>(w));
}

uint64_t value_of_exact(const Body& body, const Block& block, uint64_t n) {
  const Type type = body.type;
  if (type.kind != 'f') {
    return low_bits(type, n << block.shift) ^ (type.kind == 'u' ? sign_bit(type) : 0);
  }
  const bool negative = (n >> (type.bits == 64 ? 63 : 31) & 1) != 0;
  return ((negative ? ~n : n) << block.shift & (sign_bit(type) - 1)) |
         (negative ? sign_bit(type) : 0);
}

}  // namespace plain
