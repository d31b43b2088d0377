// The turbo coder keeps its promises on the CPU, and a GPU writes and reads the same bits.
#include <gtest/gtest.h>

#include "base/promises.hpp"
#include "base/turbo_cases.hpp"
#include "cuda/cuda_device.hpp"
#include "without_gpu.hpp"

namespace cubelet::test {
namespace {

uint32_t case_count(uint32_t usual) {
  const char* asked = std::getenv("CUBELET_TURBO_CASES");
  return asked != nullptr ? std::stoul(asked) : usual;
}

Case smooth_case(Type type, Shape shape, double bound,
                 const std::function<double(double)>& shaped) {
  Case test = changed(
      make_case("smooth", type, shape, ErrorMode::kAbsolute, bound), [&](double, int64_t i) {
        const int64_t z = i / shape.x / shape.y, y = i / shape.x % shape.y, x = i % shape.x;
        return shaped(std::sin(0.05 * static_cast<double>(x + z)) *
                      std::cos(0.04 * static_cast<double>(y)));
      });
  test.settings.speed = Speed::kTurbo;
  return test;
}

void expect_promises_kept(const Case& test) {
  const EncodedBrick brick = encode_on(cpu_device(), test);
  ASSERT_TRUE(read_brick_header(brick.bytes).is_turbo) << test.name;
  const Chunk& chunk = test.settings.chunk;
  const int64_t blocks = BlockGrid(chunk.shape).count() * chunk.frame_count;
  EXPECT_LE(brick.bytes.size(),
            max_turbo_bytes(test.volume.bytes.size(), blocks, test.planes.size()));
  expect_promises_kept_by(brick, test);
}

TEST(Turbo, random_volumes_keep_their_bounds_ranges_zeros_and_missing_values) {
  for (uint32_t seed = 0; seed < case_count(250) && !HasFailure(); ++seed)
    expect_promises_kept(turbo_case(seed));
}

TEST(Turbo, a_fixed_lattice_keeps_order_and_codes_its_own_output_exactly) {
  Case test = changed(smooth_case(Type::kF32, {40, 33, 50}, 0.3, std::identity()),
                      [](double, int64_t i) { return std::pow(static_cast<double>(i) / 9000, 4); });
  test.settings.fixed_lattice = true;
  test.volume = decode_on(cpu_device(), encode_on(cpu_device(), test).bytes);
  for (int64_t i = 1; i < test.volume.shape.count(); ++i)
    ASSERT_LE(test.volume.bits(i - 1), test.volume.bits(i));
  EXPECT_EQ(decode_on(cpu_device(), encode_on(cpu_device(), test).bytes).bytes, test.volume.bytes);
}

TEST(Turbo, a_flat_block_keeps_its_mean) {
  const Case test =
      smooth_case(Type::kF32, {32, 32, 32}, 1, [](double wave) { return 10.7 + 0.1 * wave; });
  const Volume back = decode_on(cpu_device(), encode_on(cpu_device(), test).bytes);
  double drift = 0;
  for (int i = 0; i < kBlockValues; ++i)
    drift += to_double(back.type, back.bits(i)) - to_double(back.type, test.volume.bits(i));
  EXPECT_LT(std::abs(drift) / kBlockValues, 0.02);
}

TEST(Turbo, values_that_round_to_a_fill_value_cost_no_more_than_others) {
  Case test = smooth_case(Type::kF32, {32, 64, 64}, 0.1,
                          [](double wave) { return wave * wave * wave + 1e-9; });
  const size_t unmarked_bytes = encode_on(cpu_device(), test).bytes.size();
  test.settings.fills = {1, {0}};
  expect_promises_kept(test);
  EXPECT_LT(encode_on(cpu_device(), test).bytes.size(), unmarked_bytes + 64);
}

TEST(Turbo, a_region_leaves_other_blocks_alone) {
  const Case test = smooth_case(Type::kF32, {40, 70, 70}, 0.01, std::identity());
  const Bytes brick = encode_on(cpu_device(), test).bytes;
  const Volume whole = decode_on(cpu_device(), brick);
  Volume part{whole.type, whole.shape};
  DecodeJob job{.brick = brick,
                .target = part.view(),
                .fault = {},
                .wanted_corner = {33, 31, 64},
                .wanted_shape = {1, 2, 6}};
  cpu_device().make_coder()->decode({&job, 1});
  for (int64_t i = 0; i < whole.shape.count(); ++i)
    ASSERT_EQ(part.bits(i), i / 4900 >= 32 && i / 70 % 70 < 64 && i % 70 >= 64 ? whole.bits(i) : 0)
        << i;
}

// The wave changes by up to 45 from one value to the next, and a block's last box is extrapolated.
TEST(Turbo, a_coarse_view_is_near_the_means_of_what_is_not_missing) {
  for (const Type type : {Type::kF32, Type::kU16, Type::kI64}) {
    for (const int factor : {2, 4, 8}) {
      Case test = smooth_case(type, {37, 50, 70}, 1, [](double wave) { return 1000 + 900 * wave; });
      test.settings.fills = {1, {bits_from(type, 5000)}};
      for (int64_t i = 0; i < test.volume.shape.count(); ++i) {
        if (i % 70 < 11) test.volume.set_bits(i, test.settings.fills.bits[0]);
      }
      const Bytes brick = encode_on(cpu_device(), test).bytes;
      Volume view{type, {divide_up(37, factor), divide_up(50, factor), divide_up(70, factor)}};
      DecodeJob job{.brick = brick, .target = view.view(), .fault = {}, .coarseness = factor};
      job.missing = test.settings.fills;
      cpu_device().make_coder()->decode({&job, 1});
      std::vector<std::pair<double, int>> sums(view.shape.count());
      for (int64_t i = 0; i < test.volume.shape.count(); ++i) {
        auto& [sum, count] =
            sums[(i / 3500 / factor * view.shape.y + i / 70 % 50 / factor) * view.shape.x +
                 i % 70 / factor];
        if (i % 70 >= 11) sum += to_double(type, test.volume.bits(i)), ++count;
      }
      for (size_t i = 0; i < sums.size(); ++i) {
        const auto [sum, count] = sums[i];
        ASSERT_NEAR(to_double(type, view.bits(static_cast<int64_t>(i))),
                    count > 0 ? sum / count : 5000, 22.5 * factor)
            << factor << ", " << i;
      }
    }
  }
}

class TurboOnEachDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "cuda" && cuda::device_count() == 0)
      CUBELET_LEAVE_WITHOUT_GPU("there is no GPU");
    device_ = GetParam() == "cuda" ? cuda::open_device(0) : cpu::open_device();
  }

  std::unique_ptr<Device> device_;
};
INSTANTIATE_TEST_SUITE_P(Devices, TurboOnEachDevice, testing::Values("cpu", "cuda"),
                         [](const auto& run) { return run.param; });

// Under the fast speed, so that the bricks are of both kinds, and start at any byte.
TEST_P(TurboOnEachDevice, a_batch_is_its_bricks_end_to_end_in_a_buffer_that_just_fits) {
  constexpr Shape kBrick{33, 64, 64};
  for (const Speed speed : {Speed::kTurbo, Speed::kFast}) {
    std::mt19937 random(1);
    Case test = changed(smooth_case(Type::kF32, {7 * 33, 64, 64}, 1e-3, std::identity()),
                        [&](double wave, int64_t i) {
                          return wave + (0b0110100 >> i / kBrick.count() & 1) *
                                            static_cast<double>(random() % 1000) / 1000;
                        });
    test.settings.speed = speed;
    test.settings.chunk = {kBrick};
    Placed values(*device_, test.volume);
    std::vector<EncodeJob> jobs;
    Bytes wanted;
    Volume decoded = test.volume;
    std::set<bool> kinds;
    for (int i = 0; i < 7; ++i) {
      jobs.push_back({values.view().window({33 * i, 0, 0}, kBrick)});
      const EncodeJob alone{test.volume.view().window({33 * i, 0, 0}, kBrick)};
      const Bytes brick = cpu_device().make_coder()->encode({&alone, 1}, test.settings)[0].bytes;
      put_bytes(wanted, brick);
      kinds.insert(read_brick_header(brick).is_turbo);
      std::ranges::copy(decode_on(cpu_device(), brick).bytes,
                        decoded.view().window({33 * i, 0, 0}, {}).data);
    }
    EXPECT_EQ(kinds.size(), speed == Speed::kFast ? 2 : 1);
    const auto coder = device_->make_coder();
    const DeviceMemory memory = device_->allocate(2 * wanted.size() + 16);
    for (const auto& [skip, spare] :
         {std::pair<size_t, size_t>{0, 0}, {1, 0}, {4, wanted.size()}}) {
      std::byte* next = memory.get() + skip;
      EXPECT_THROW(coder->encode_into(jobs, test.settings, {next, wanted.size() - 1}), Error);
      const std::vector<PlacedBrick> placed =
          coder->encode_into(jobs, test.settings, {next, wanted.size() + spare});
      Bytes got(wanted.size());
      coder->copy_bytes(next, got.data(), got.size());
      EXPECT_TRUE(got == wanted) << skip;
      Placed back(*device_, {decoded.type, decoded.shape});
      std::vector<DecodeJob> bricks;
      for (int i = 0; i < 7; next += placed.at(i++).size_bytes)
        bricks.push_back(
            {{next, placed.at(i).size_bytes}, back.view().window({33 * i, 0, 0}, kBrick), {}});
      coder->decode(bricks);
      EXPECT_TRUE(back.fetch().bytes == decoded.bytes) << skip;
      EXPECT_TRUE(std::ranges::none_of(bricks, &DecodeJob::on_cpu));
    }
  }
}

TEST_P(TurboOnEachDevice, a_flipped_bit_anywhere_is_reported) {
  const Bytes brick =
      encode_on(cpu_device(), smooth_case(Type::kF32, {33, 40, 70}, 1e-4, std::identity())).bytes;
  const BrickHeader header = read_brick_header(brick);
  const auto coder = device_->make_coder();
  for (size_t at = 0; at < brick.size(); at += at < 128 || at + 300 > brick.size() ? 3 : 211) {
    Bytes flipped = brick;
    flipped[at] ^= std::byte{1} << at % 8;
    EXPECT_THROW(decode_on(*device_, *coder, flipped, header), Error) << at;
  }
}

TEST(TurboOnGpu, writes_and_reads_the_same_bits_as_the_cpu) {
  if (cuda::device_count() == 0) CUBELET_LEAVE_WITHOUT_GPU("there is no GPU");
  const auto gpu = cuda::open_device(0);
  const auto coder = gpu->make_coder();
  std::mt19937 random(1);
  for (uint32_t seed = 0; seed < case_count(400) && !HasFailure(); ++seed)
    expect_same_bits(*gpu, *coder, turbo_case(seed, 300'000), random);
}

}  // namespace
}  // namespace cubelet::test
