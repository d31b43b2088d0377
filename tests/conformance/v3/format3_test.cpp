// The text, the library on each device and the stored bricks agree on what version 3's bodies mean.
#include <gmock/gmock.h>

#include "base/pyramid_cases.hpp"
#include "base/turbo_cases.hpp"
#include "conformance/each_device.hpp"
#include "conformance/v2/cases.hpp"

namespace conformance {
namespace {

constexpr std::string_view kEveryTurboFeature =
    "i8, u8, i16, u16, i32, u32, i64, u64, f16, f32, f64, error mode 0, error mode 1, error mode "
    "2, "
    "error mode 3, flat, floats by plane, integers by plane, constant, stored, exact block, "
    "exact block among linear ones, curved, marks, second mask, avoids, list, no low bits, low "
    "bits, "
    "long low bits, whole step, fine step, whole exact step, fine exact step, raw run, empty cell, "
    "sparse cell, dense cell, deep cell, mask from the left, mask from the plane before";

constexpr std::string_view kEveryPyramidFeature =
    "error mode 0, error mode 1, error mode 3, counts, unfolded, halving 1, halving 2, halving 3, "
    "halving 4, halving 5, halving 6, halving 7, band taps, shift, root in a gap, second pattern, "
    "exact value, plane scales, anchored floats, anchored integers, several lanes, empty run, "
    "empty run of gaps, large code, f16, f32, f64, u8, i16, i64";

TEST(Version3Text, gives_the_golden_outcomes_which_use_every_part_of_the_format) {
  plain::Features of_turbo, of_pyramids;
  for (const Golden& golden : load_golden("v3")) {
    plain::Features own;
    EXPECT_EQ(by_the_text(golden.brick, own), golden.outcome) << golden.name;
    EXPECT_EQ(by_the_filter(golden.brick), golden.outcome) << golden.name;
    EXPECT_EQ(golden.outcome == "damaged", golden.name.starts_with("bad_")) << golden.name;
    if (golden.outcome != "damaged") (own.contains("turbo") ? of_turbo : of_pyramids).merge(own);
  }
  EXPECT_THAT(lacking(of_turbo, kEveryTurboFeature), testing::IsEmpty());
  EXPECT_THAT(lacking(of_pyramids, kEveryPyramidFeature), testing::IsEmpty());
}

using Version3 = EachDevice;
RUN_ON_EACH_DEVICE(Version3);

TEST_P(Version3, golden_bricks_give_their_outcomes) {
  for (const Golden& golden : load_golden("v3"))
    EXPECT_EQ(by_device(golden.brick), golden.outcome) << golden.name;
}

TEST_P(Version3, new_bricks_follow_the_text) {
  const auto cpu = cubelet::cpu::open_device();
  plain::Features used;
  for (uint32_t seed = 0; seed < 60; ++seed) {
    const auto make = seed % 3 == 0 ? cubelet::test::pyramid_case : cubelet::test::turbo_case;
    const Bytes brick = encode_on(*cpu, make(seed, seed % 3 == 0 ? 6000 : 20'000)).bytes;
    const std::string outcome = by_the_text(brick, used);
    EXPECT_NE(outcome, "damaged") << seed;
    EXPECT_EQ(by_device(brick), outcome) << seed;
  }
}

TEST_P(Version3, altered_bricks_with_a_right_checksum_follow_the_text) {
  std::mt19937 random(9);
  plain::Features used;
  constexpr size_t kPastShape = 18;  // a larger chunk would only take longer
  for (const Golden& golden : load_golden("v3")) {
    for (int round = 0; round < 10 && !golden.name.starts_with("bad_"); ++round) {
      const Bytes brick = altered(golden.brick, kPastShape, random);
      EXPECT_EQ(by_device(brick), by_the_text(brick, used)) << golden.name << ", round " << round;
    }
  }
}

}  // namespace
}  // namespace conformance
