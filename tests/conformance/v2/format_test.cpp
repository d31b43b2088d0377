// The text, the library on each device and the stored bricks agree on what version 2 means.
#include <gmock/gmock.h>

#include <fstream>

#include "codec/blocks/body/class_odds.hpp"
#include "conformance/checkout.hpp"
#include "conformance/each_device.hpp"
#include "conformance/v2/cases.hpp"
#include "cpu/cpu_engine.hpp"

namespace conformance {
namespace {

constexpr std::string_view kEveryFeature =
    // The envelope and the map.
    "i8, u8, i16, u16, i32, u32, i64, u64, f16, f32, f64, blocks, verbatim, shapeless, "
    "error mode 0, error mode 1, error mode 2, error mode 3, big-endian, padding, padded frames, "
    "frames in runs, zstd stream, plane scales, plane scales in frames, anchored floats, "
    "anchored integers, pointwise floats, pointwise integers, "
    // Modes.
    "constant, wavelet, basis, interpolate, predict, exact, copy, wide constant, wide wavelet, "
    "wide basis, wide interpolate, wide predict, wide exact, wide copy, whole rotation, "
    "short rotation, learned predict, Lorenzo predict, learned exact, Lorenzo exact, snaps, "
    // Frames.
    "wavelet from frames, basis from frames, interpolate from frames, predict from frames, "
    "exact from frames, copy from frames, wide from frames, rotation from frames, "
    "taps from frames, depth 1, depth 2, depth 3, "
    // Numberings.
    "ordered i8, ordered u64, ordered f16, ordered f32, ordered f64, shifted ordered, "
    "fixed point f32, fixed point f64, shifted fixed point, binary f32, binary f64, decimal f32, "
    "decimal f64, palette f32, palette f64, palette i16, palette u16, phased f32, phased f64, "
    // Classes and codes.
    "all cells, a corner of cells, no cells, class 1, class 2, class 3, class 4, class 5, "
    "class 6, class 7, one slice, several slices, sparse escape, dense escape, "
    // Lists and masks.
    "nudges, far nudges, correction by steps, correction to zero, values, codes, long gap, mask, "
    "second mask, "
    "second pattern, long gap in a mask, mask a frame back, mask a layer back, predictor 0, "
    "predictor 1, predictor 2, predictor 3, predictor 4, predictor 5, predictor 6, predictor 7, "
    "masked basis, masked interpolate, masked predict, masked exact, masked copy";

TEST(Version2Text, has_the_odds_of_the_library) {
  std::ifstream table(in_checkout("docs/format-odds.tsv"));
  std::string heading;
  std::getline(table, heading);
  std::vector<int> odds;
  for (int column = 0, number = 0; table >> number; column = (column + 1) % 10) {
    if (column >= 4) odds.push_back(number);
  }
  EXPECT_THAT(odds, testing::ElementsAreArray(cubelet::class_odds().of));
  EXPECT_THAT(odds, testing::Each(testing::Gt(0)));
}

TEST(Version2Text, gives_the_golden_outcomes_which_use_every_part_of_the_format) {
  plain::Features used;
  for (const Golden& golden : load_golden("v2")) {
    plain::Features own;
    EXPECT_EQ(by_the_text(golden.brick, own), golden.outcome) << golden.name;
    EXPECT_EQ(golden.outcome == "damaged", golden.name.starts_with("bad_")) << golden.name;
    if (golden.outcome != "damaged") used.merge(own);
  }
  EXPECT_THAT(lacking(used, kEveryFeature), testing::IsEmpty());
}

TEST(Version2Filter, gives_the_golden_outcomes) {
  for (const Golden& golden : load_golden("v2")) {
    EXPECT_EQ(by_the_filter(golden.brick), golden.outcome) << golden.name;
  }
}

using Version2 = EachDevice;
RUN_ON_EACH_DEVICE(Version2);

TEST_P(Version2, golden_bricks_give_their_outcomes) {
  for (const Golden& golden : load_golden("v2")) {
    EXPECT_EQ(by_device(golden.brick), golden.outcome) << golden.name;
  }
}

TEST_P(Version2, new_bricks_which_use_every_part_of_the_format_follow_the_text) {
  plain::Features used;
  for (const auto& [name, brick] : encode_samples(2)) {
    const std::string outcome = by_the_text(brick, used);
    EXPECT_NE(outcome, "damaged") << name;
    EXPECT_EQ(by_device(brick), outcome) << name;
  }
  EXPECT_THAT(lacking(used, kEveryFeature), testing::IsEmpty());
  EXPECT_TRUE(used.contains("long zstd stream"));
}

// Whatever an altered brick means, or that it means nothing, is the same for every decoder. A GPU's
// own steps may also turn down a sound one, which the CPU then decodes.
TEST_P(Version2, altered_bricks_with_a_right_checksum_follow_the_text) {
  const auto cpu = cubelet::cpu::open_device();
  cubelet::cpu::CpuEngine like_gpu(/*like_gpu=*/true);
  std::mt19937 random(9);
  plain::Features used;
  constexpr size_t kPastShape = 18;  // a larger chunk would only take longer
  for (const Golden& golden : load_golden("v2")) {
    if (golden.name.starts_with("bad_") || golden.outcome == "newer") continue;
    const cubelet::BrickHeader header = cubelet::read_brick_header(golden.brick);
    const int rounds = header.shapeless ? 0 : (header.size_bytes <= 20000 ? 12 : 2);
    for (int round = 0; round < rounds; ++round) {
      SCOPED_TRACE(golden.name + ", round " + std::to_string(round));
      const Bytes brick = altered(golden.brick, kPastShape, random);
      const std::string outcome = by_the_text(brick, used);
      EXPECT_EQ(by_device(brick), outcome);
      EXPECT_THAT(by_coder(*cpu, like_gpu, brick), testing::AnyOf(outcome, "damaged"));
    }
  }
}

}  // namespace
}  // namespace conformance
