// Stored bricks fix what format version 1 means, for every decoder.
#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "codec/envelope.hpp"
#include "codec/v1/v1_decoder.hpp"
#include "conformance/each_device.hpp"
#include "conformance/golden.hpp"
#include "conformance/reseal.hpp"

namespace conformance {
namespace {

std::string by_the_frozen_decoder(const Bytes& brick) {
  return outcome_of([&] {
    const cubelet::OpenBrick open = cubelet::open_brick(brick);
    if (open.body != cubelet::Body::kBlocks) return cubelet::cpu::decode_chunk(brick);
    return chunk_around(open.header, [&](int /*frame*/, const cubelet::View& corner) {
      cubelet::v1::decode_blocks(open.header, open.rest, corner);
    });
  });
}

using Version1 = EachDevice;
RUN_ON_EACH_DEVICE(Version1);

TEST(PlainDecoder, gives_the_golden_outcomes_which_use_every_part_of_the_format) {
  plain::Features used;
  for (const Golden& golden : load_golden("v1")) {
    EXPECT_EQ(by_the_text(golden.brick, used), golden.outcome) << golden.name;
  }
  EXPECT_THAT(
      lacking(used,
              "i8, u8, i16, u16, i32, u32, i64, u64, f16, f32, f64, error mode 0, error mode 1, "
              "error mode 2, error mode 3, big-endian, padding, blocks, verbatim, shapeless, "
              "class lists, rotation, constant, wavelet, basis, interpolate, difference, exact, "
              "wide wavelet, wide basis, wide interpolate, wide difference, wide exact, class 1, "
              "class 2, class 3, class 4, class 5, class 6, class 7, low bits, sparse escape, "
              "dense escape, second tap, shift, correction, large correction, exact value, mask, "
              "negatives, predictor 0, predictor 1, predictor 2, predictor 3"),
      testing::IsEmpty());
}

TEST(FrozenDecoder, gives_the_golden_outcomes) {
  for (const Golden& golden : load_golden("v1")) {
    EXPECT_EQ(by_the_frozen_decoder(golden.brick), golden.outcome) << golden.name;
  }
}

TEST(FrozenDecoder, counts_blocks_by_mode) {
  const std::vector<Golden> all = load_golden("v1");
  const auto counts = [&](const std::string& name) {
    const auto open = cubelet::open_brick(std::ranges::find(all, name, &Golden::name)->brick);
    return cubelet::v1::count_blocks_by_mode(open.header, open.rest);
  };
  EXPECT_THAT(counts("constant"), testing::ElementsAre(24, 0, 0, 0, 0, 0));
  EXPECT_THAT(counts("i16_lossless"), testing::ElementsAre(0, 0, 1, 0, 1, 0));
}

TEST(HdfFilter, gives_the_golden_outcomes) {
  for (const Golden& golden : load_golden("v1")) {
    EXPECT_EQ(by_the_filter(golden.brick), golden.outcome) << golden.name;
  }
}

TEST_P(Version1, golden_bricks_give_their_outcomes) {
  for (const Golden& golden : load_golden("v1")) {
    EXPECT_EQ(by_device(golden.brick), golden.outcome) << golden.name;
  }
}

// Whatever an altered brick means, or that it means nothing, is the same for every decoder.
TEST_P(Version1, altered_bricks_with_a_right_checksum_follow_the_text) {
  std::mt19937 random(9);
  plain::Features used;
  constexpr size_t kPastShape = 14;  // a larger chunk would only take longer
  for (const Golden& golden : load_golden("v1")) {
    if (golden.brick.size() > 2000 || golden.brick.size() < 40) continue;
    for (int round = 0; round < 12; ++round) {
      Bytes brick = golden.brick;
      const size_t at = kPastShape + random() % (brick.size() - 8 - kPastShape);
      brick[at] ^= std::byte{1} << random() % 8;
      reseal(brick);
      const std::string outcome = by_the_text(brick, used);
      EXPECT_EQ(by_the_frozen_decoder(brick), outcome) << golden.name << ", byte " << at;
      EXPECT_EQ(by_device(brick), outcome) << golden.name << ", byte " << at;
    }
  }
}

}  // namespace
}  // namespace conformance
