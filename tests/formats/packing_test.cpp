// What unpacking does to a bound, and the numbers that attributes spell.
#include "base/packing.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "formats/conventions/missing_values.hpp"

namespace cubelet {
namespace {

TEST(Packing, the_slack_covers_what_unpacking_in_float32_adds) {
  std::mt19937 random(1);
  std::uniform_real_distribution<float> exponent(-12, 12);
  for (int round = 0; round < 20000; ++round) {
    const float scale = std::exp2(exponent(random));
    const float offset = round % 4 == 0 ? 0 : std::exp2(exponent(random));
    const int magnitude = 1 << (1 + random() % 29);
    const int one = static_cast<int>(random() % (2 * magnitude)) - magnitude;
    const int other = std::min(one + static_cast<int>(random() % 9), magnitude);
    const auto unpack = [&](int stored) -> Real {
      return static_cast<float>(stored) * scale + offset;
    };
    const double slack = Packing{scale, offset, true}.slack({Type::kI32}, magnitude);
    ASSERT_LE(unpack(other) - unpack(one), (other - one + Real{slack}) * scale) << round;
  }
}

TEST(Packing, there_is_no_slack_where_nothing_rounds) {
  EXPECT_EQ((Packing{0.25, 100, true}.slack({Type::kI16}, 32768)), 0);
  EXPECT_GT((Packing{0.01F, 100, true}.slack({Type::kI16}, 32768)), 0);
}

TEST(DeclaredNumbers, are_read_as_people_write_them) {
  using testing::ElementsAre;
  EXPECT_THAT(numbers_in(" -999, +1e3f;2D2\r\n"), ElementsAre(-999, 1000, 200));
  EXPECT_THAT(numbers_in("[-9.5 7s]"), ElementsAre(-9.5, 7));
  EXPECT_THAT(numbers_in("18446744073709551615"), ElementsAre(18446744073709551615.0L));
  EXPECT_THAT(numbers_in("N/A nan inf 1e999 12abc -"), testing::IsEmpty());
}

}  // namespace
}  // namespace cubelet
