// Logarithms and powers that give the same bits everywhere, which libm's do not.
#pragma once

#include "base/number.hpp"

namespace cubelet {

inline constexpr double kLn2 = 0.6931471805599453;
inline constexpr int kLogOne = 256;

// kLogOne * log2(x), exact at powers of two and straight between them. x is positive.
CUBELET_HOST_DEVICE int coarse_log2(float x) { return (bit_cast<int32_t>(x) - 0x3f800000) >> 15; }

// The inverse of coarse_log2.
CUBELET_HOST_DEVICE float coarse_exp2(float scaled) {
  return bit_cast<float>(static_cast<int32_t>(scaled * 32768.0F) + 0x3f800000);
}

// Within 0.005. x is positive.
CUBELET_HOST_DEVICE float rough_log2(float x) {
  const auto bits = bit_cast<int32_t>(x);
  const float part = static_cast<float>(bits & 0x7fffff) * 0x1p-23F;
  const float bow = part * (1.0F - part) * fma(part, -0.1564F, 0.4229F);
  return static_cast<float>((bits >> 23) - 127) + part + bow;
}

// n is within -1022 and 1023.
CUBELET_HOST_DEVICE double power_of_two(int n) {
  return bit_cast<double>(static_cast<uint64_t>(n + 1023) << 52);
}

// x is positive and finite. The error is about the last place of a Real near 1.
template <class Real = double>
CUBELET_HOST_DEVICE double precise_log2(double x) {
  const int lift = x < 0x1p-1000 ? 128 : 0;
  const auto bits = bit_cast<int64_t>(x * power_of_two(lift));
  const int64_t exponent = (bits - bit_cast<int64_t>(0.7071067811865476)) >> 52;
  const auto near_one = static_cast<Real>(bit_cast<double>(bits - exponent * (int64_t{1} << 52)));
  const Real s = (near_one - 1) / (near_one + 1);
  Real series = 0;  // of artanh(s) / s
  CUBELET_UNROLL
  for (int k = sizeof(Real) == 8 ? 19 : 9; k >= 1; k -= 2)
    series = series * (s * s) + static_cast<Real>(1.0 / k);
  return series * s * static_cast<Real>(2 / kLn2) +
         static_cast<double>(static_cast<int>(exponent) - lift);
}

// Part of the format.
CUBELET_HOST_DEVICE double precise_exp2(double x) {
  x = clamp(x, -1100.0, 1100.0);
  const double whole = nearest(x);
  const double t = (x - whole) * kLn2;
  double series = 1;
  CUBELET_UNROLL
  for (int k = 13; k >= 1; --k) series = series * (t * (1.0 / k)) + 1;
  const int half = static_cast<int>(whole) / 2;
  return series * power_of_two(half) * power_of_two(static_cast<int>(whole) - half);
}

}  // namespace cubelet
