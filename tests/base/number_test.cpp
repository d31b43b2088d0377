#include "base/number.hpp"

#include <gtest/gtest.h>

#include "codec/blocks/logarithm.hpp"

namespace cubelet {
namespace {

constexpr uint32_t kLargestHalf = 0x7bff;

TEST(Half, EveryFiniteValueHasItsDefinedNumberAndComesBack) {
  for (uint32_t size = 0; size <= kLargestHalf; ++size) {
    const int exponent = static_cast<int>(size >> 10);
    const double wanted =
        std::ldexp((size & 1023) + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
    ASSERT_EQ(half_to_float(size), wanted);
    ASSERT_EQ(float_to_half(half_to_float(size | 0x8000)), size | 0x8000);
  }
}

TEST(Half, RoundsToNearestWithTiesToEven) {
  for (uint32_t below = 0; below < kLargestHalf; ++below) {
    const float tie = (half_to_float(below) + half_to_float(below + 1)) / 2;
    ASSERT_EQ(float_to_half(tie), below + below % 2);
    ASSERT_EQ(float_to_half(std::nextafter(tie, 0.0F)), below);
    ASSERT_EQ(float_to_half(std::nextafter(tie, 1e9F)), below + 1);
  }
}

TEST(Keys, SortAsTheValuesDo) {
  for (const Type type : {Type::kI16, Type::kU16, Type::kF16}) {
    for (uint64_t key = 0; key < 0xffff; ++key) {
      const uint64_t low = bits_of_key(type, key);
      const uint64_t high = bits_of_key(type, key + 1);
      ASSERT_EQ(key_of(type, low), key);
      if (!is_finite(type, low) || !is_finite(type, high)) continue;
      ASSERT_LE(to_double(type, low), to_double(type, high));
    }
  }
}

TEST(Logarithm, AgreesWithLibmFromSubnormalsToTheLargestNumbers) {
  for (int i = 0; i < 5660; ++i) {
    const double power = -1070 + 0.37 * i;
    const double x = std::exp2(power);
    ASSERT_NEAR(precise_log2(x), std::log2(x), 3e-13);
    ASSERT_NEAR(precise_exp2(power), x, x * 1e-15 + 5e-324);
  }
}

}  // namespace
}  // namespace cubelet
