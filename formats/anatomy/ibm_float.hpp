// IBM's hexadecimal floats: a sign, a power of 16 in 7 bits, and a fraction of 24 bits.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace cubelet {

// The bits of the equal float32. What is too large becomes an infinity, and what is too
// small to have its equal a zero.
inline uint32_t float_of_ibm(uint32_t word) {
  const uint32_t sign = word & 0x80000000;
  const uint32_t fraction = word & 0xffffff;
  const auto normal = std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(fraction)));
  const int exponent =
      static_cast<int>(normal >> 23) + 4 * static_cast<int>(word >> 24 & 0x7f) - 280;
  if (fraction != 0 && exponent < 1 && exponent > -23) {
    const uint32_t digits = (normal & 0x7fffff) | 0x800000;
    return sign | (std::countr_zero(digits) > -exponent ? digits >> (1 - exponent) : 0);
  }
  const uint32_t size =
      exponent > 254 ? 0x7f800000 : static_cast<uint32_t>(exponent) << 23 | (normal & 0x7fffff);
  return sign | (fraction == 0 || exponent < 1 ? 0 : size);
}

// The nearest, with ties toward zero: at most 2^-21 of the value away. What is not finite becomes
// the largest.
inline uint32_t ibm_of_float(uint32_t bits) {
  const uint32_t sign = bits & 0x80000000;
  if (bits == sign) return sign;
  // A subnormal number is shifted until it has its leading digit where the others do.
  const int shift = std::max(std::countl_zero(bits ^ sign) - 8, 0);
  const uint32_t normal = (bits ^ sign) << shift;
  const int exponent = static_cast<int>(normal >> 23) - shift;
  const int power = (exponent + 133) >> 2;
  const int dropped_bits = 4 * power - 130 - exponent;
  const uint32_t below_half = ((1U << dropped_bits) - 1) >> 1;
  const uint32_t fraction = ((normal & 0x7fffff) + 0x800000 + below_half) >> dropped_bits;
  return sign | (exponent == 0xff ? 0x7fffffff : static_cast<uint32_t>(power) << 24 | fraction);
}

// The word that a reader's value is written back as. An *odd* word differs from it: one that is not
// normalised, a zero with an exponent, or a number that no float32 equals.
inline uint32_t usual_ibm(uint32_t word) { return ibm_of_float(float_of_ibm(word)); }

inline uint32_t in_order(uint32_t word, bool big_endian) {
  return big_endian ? __builtin_bswap32(word) : word;
}

}  // namespace cubelet
