#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cfenv>
#include <set>

#include "base/reference.hpp"
#include "base/turbo_cases.hpp"
#include "codec/block_counts.hpp"
#include "cpu/cpu_device.hpp"
#include "cpu/cpu_engine.hpp"

namespace cubelet::test {
namespace {

class Cpu : public testing::Test {
 protected:
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
  std::unique_ptr<Device> device_ = cpu::open_device();
};

TEST_F(Cpu, WaveletMatchesConvolutionWithThePublishedTaps) {
  expect_matches_reference(*device_, Stage::kWavelet, Stage::kInverseWavelet);
}

TEST_F(Cpu, TensorTransformMatchesTheCosineTransform) {
  expect_matches_reference(*device_, Stage::kTensor, Stage::kInverseTensor);
}

// Returns the worst error.
double expect_promise_kept(const Case& test, const Volume& decoded) {
  const EncodeSettings& settings = test.settings;
  double worst = 0;
  for (int64_t i = 0; i < decoded.shape.count(); ++i) {
    const uint64_t before = test.volume.bits(i);
    const uint64_t after = decoded.bits(i);
    if (before == after) continue;
    const auto missing = [&](uint64_t bits) {
      return !is_finite(decoded.type, bits) ||
             (settings.fills.count > 0 && bits == settings.fills.bits[0]);
    };
    const double value = to_double(decoded.type, before);
    const double error = std::abs(to_double(decoded.type, after) - value);
    const int64_t plane = i / decoded.shape.x / decoded.shape.y;
    const double bound = test.planes.empty() ? settings.bound : test.planes[plane].bound;
    const double limit =
        bound * (settings.error_mode == ErrorMode::kPointwise ? std::abs(value) : 1);
    worst = std::max(worst, error);
    if (missing(before) || missing(after) || settings.error_mode == ErrorMode::kLossless ||
        (settings.keep_zeros && value == 0 && error > 0) ||
        (settings.error_mode != ErrorMode::kAverage && error > limit)) {
      ADD_FAILURE() << test.name << ": value " << i << " is off by " << error;
      break;
    }
  }
  return worst;
}

TEST_F(Cpu, EveryModeIsUsedAndKeepsItsPromise) {
  std::array<uint64_t, kModeCount> used{};
  for (const Case& test : codec_cases()) {
    const EncodedBrick brick = encode_on(*device_, test);
    const double worst = expect_promise_kept(test, decode_on(*device_, brick.bytes));
    if (test.settings.error_mode == ErrorMode::kAverage) {
      EXPECT_EQ(brick.worst_error, worst);
    }
    const auto counts = count_blocks_by_mode(brick.bytes);
    for (int mode = 0; mode < kModeCount; ++mode) used[mode] += counts[mode];
  }
  for (int mode = 0; mode < kBlockModes; ++mode) EXPECT_GT(used[mode], 0) << "mode " << mode;
}

TEST_F(Cpu, RandomBitsAreStoredVerbatim) {
  Case test = make_case("noise", Type::kU32, {9, 20, 40}, ErrorMode::kLossless, 0);
  std::mt19937 random(1);
  for (std::byte& byte : test.volume.bytes) byte = static_cast<std::byte>(random());
  const Bytes brick = encode_on(*device_, test).bytes;
  EXPECT_LE(brick.size(), max_brick_bytes(test.volume.bytes.size()));
  EXPECT_TRUE(decode_on(*device_, brick).bytes == test.volume.bytes);
}

TEST_F(Cpu, TheGpusOwnParsersAgreeWithLibzstdAndLibxxhash) {
  cpu::CpuEngine like_gpu(true);
  for (const Case& test : codec_cases()) {
    const Bytes brick = encode_on(*device_, test).bytes;
    if (!has_blocks(brick)) continue;
    EXPECT_TRUE(decode_on(*device_, like_gpu, brick, read_brick_header(brick)).bytes ==
                decode_on(*device_, brick).bytes)
        << test.name;
  }
}

TEST_F(Cpu, ASlowSeriesTakesUnderHalfTheBytesOfItsFramesApart) {
  Case series = as_frames(make_case("", Type::kF32, {160, 40, 70}, ErrorMode::kAbsolute, 0.1), 8);
  const size_t together = encode_on(*device_, series).bytes.size();
  const Shape shape = series.settings.chunk.shape;
  size_t apart = 0;
  for (int frame = 0; frame < 8; ++frame) {
    Case one = make_case("", Type::kF32, shape, ErrorMode::kAbsolute, 0.1);
    cpu::copy_view(series.volume.view().window({frame * shape.z, 0, 0}, shape), one.volume.view());
    apart += encode_on(*device_, one).bytes.size();
  }
  EXPECT_LT(2 * together, apart);
}

TEST_F(Cpu, ASeriesForItsSizeAloneIsWithinATenthOfTheTrueOne) {
  for (const double bound : {0.0, 0.002, 0.3}) {
    std::mt19937 random(1);
    Case test = changed(
        as_frames(make_case("series", Type::kF32, {96, 32, 64}, ErrorMode::kAbsolute, bound), 12),
        [&](double value, int64_t) { return value + static_cast<double>(random() % 100) / 100; });
    test.settings.blocks_only = true;
    const auto size = static_cast<double>(encode_on(*device_, test).bytes.size());
    EXPECT_NEAR(static_cast<double>(estimate_on(*device_, test)), size, size / 10) << bound;
  }
}

TEST_F(Cpu, ABoundCostsNoMoreThanLosslessWhereValuesAreFew) {
  for (const int levels : {4, 60, 900}) {
    Case test =
        changed(make_case("", Type::kF32, {32, 64, 70}, ErrorMode::kLossless, 0),
                [=](double value, int64_t) { return std::floor(value / 120 * levels) * 1.7; });
    const size_t lossless = encode_on(*device_, test).bytes.size();
    test.settings.error_mode = ErrorMode::kAbsolute;
    test.settings.bound = 1e-4 * levels * 1.7;
    EXPECT_LE(encode_on(*device_, test).bytes.size(), lossless + sizeof(double)) << levels;
  }
}

TEST_F(Cpu, EveryInstructionSetWritesAndDecodesTheSameBits) {
  std::vector<Case> cases = codec_cases();
  for (uint32_t seed = 0; seed < 40; ++seed) cases.push_back(turbo_case(seed));
  std::vector<std::pair<Bytes, Bytes>> wanted;
  for (const Case& test : cases) {
    const Bytes brick = encode_on(*device_, test).bytes;
    wanted.emplace_back(brick, decode_on(*device_, brick).bytes);
  }
  std::set<std::string> tried{device_->name()};
  for (int64_t left = hwy::SupportedTargets(); left != 0; left &= left - 1) {
    hwy::SetSupportedTargetsForTest(left);
    if (!tried.insert(device_->name()).second) continue;
    for (size_t i = 0; i < cases.size(); ++i) {
      SCOPED_TRACE(device_->name() + ", " + cases[i].name);
      EXPECT_TRUE(encode_on(*device_, cases[i]).bytes == wanted[i].first);
      EXPECT_TRUE(decode_on(*device_, wanted[i].first).bytes == wanted[i].second);
    }
  }
  if (tried.size() < 2) GTEST_SKIP() << "this build runs on one instruction set only here";
}

TEST_F(Cpu, TheCallersRoundingModeChangesNoBit) {
  const Bytes brick = encode_on(*device_, codec_cases().front()).bytes;
  const Bytes wanted = cpu::decode_chunk(brick);
  std::fesetround(FE_UPWARD);
  const Bytes got = cpu::decode_chunk(brick);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(got == wanted);
}

TEST_F(Cpu, AFrameIsPaddedAndInTheFilesByteOrder) {
  Case test = make_case("edge", Type::kU16, {1, 1, 2}, ErrorMode::kLossless, 0);
  test.volume.set_bits(0, 0x0102);
  test.volume.set_bits(1, 0x0304);
  test.settings.chunk = {{1, 1, 3}, 0x0506, true};
  const Bytes chunk = cpu::decode_chunk(encode_on(*device_, test).bytes);
  ASSERT_EQ(chunk.size(), 6);
  EXPECT_EQ(ByteReader(chunk).fixed(6), 0x060504030201);
}

}  // namespace
}  // namespace cubelet::test
