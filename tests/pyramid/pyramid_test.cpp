// Pyramids keep the codec's promises, are small where they should be, and are the same on a GPU.
#include "base/promises.hpp"
#include "base/pyramid_cases.hpp"
#include "cuda/cuda_device.hpp"
#include "without_gpu.hpp"

namespace cubelet::test {
namespace {

bool is_pyramid(const Bytes& brick) { return open_brick(brick).body == Body::kPyramid; }

// One narrow peak, with tails far below the bound.
Case peak(Shape shape, double bound) {
  return changed(
      make_case("peak", Type::kF32, shape, ErrorMode::kAbsolute, bound), [=](double, int64_t i) {
        const int64_t z = i / shape.x / shape.y, y = i / shape.x % shape.y, x = i % shape.x;
        return 100 * std::exp(-0.3 * std::hypot(z - shape.z / 2, y - shape.y / 3, x - shape.x / 2));
      });
}

TEST(Pyramids, random_volumes_keep_their_bounds_ranges_zeros_and_missing_values) {
#ifdef CUBELET_SANITIZED
  constexpr int kCount = 24;
#else
  constexpr int kCount = 120;
#endif
  int pyramids = 0;
  for (uint32_t seed = 0; seed < kCount && !HasFailure(); ++seed) {
    const Case test = pyramid_case(seed, 40'000);
    const EncodedBrick brick = encode_on(cpu_device(), test);
    if (!is_pyramid(brick.bytes)) continue;
    ++pyramids;
    expect_promises_kept_by(brick, test);
  }
  EXPECT_GT(pyramids, kCount / 3);
}

TEST(Pyramids, a_peak_takes_under_two_thirds_of_its_blocks_and_keeps_its_mean) {
  Case test = peak({70, 60, 80}, 0.1);
  const Bytes brick = encode_on(cpu_device(), test).bytes;
  const Volume back = decode_on(cpu_device(), brick);
  double drift = 0;
  for (int64_t i = 0; i < back.shape.count(); ++i)
    drift += to_double(Type::kF32, back.bits(i)) - to_double(Type::kF32, test.volume.bits(i));
  EXPECT_LT(std::abs(drift) / static_cast<double>(back.shape.count()), 0.01);
  test.settings.blocks_only = true;
  EXPECT_LT(3 * brick.size(), 2 * encode_on(cpu_device(), test).bytes.size());
}

TEST(Pyramids, sparse_counts_come_within_a_tenth_of_their_entropy) {
  for (const double rate : {0.002, 0.02, 0.3}) {
    std::mt19937 random(2);
    std::poisson_distribution<int> photons(rate);
    double bits = 0;
    const Case test = changed(
        make_case("counts", Type::kU16, {16, 256, 256}, ErrorMode::kLossless, 0),
        [&](double, int64_t) {
          const int count = photons(random);
          bits -= std::log2(std::pow(rate, count) * std::exp(-rate) / std::tgamma(count + 1));
          return count;
        });
    const Bytes brick = encode_on(cpu_device(), test).bytes;
    EXPECT_LT(8 * static_cast<double>(brick.size()), 1.1 * bits) << rate;
    EXPECT_TRUE(decode_on(cpu_device(), brick).bytes == test.volume.bytes) << rate;
  }
}

TEST(PyramidsOnGpu, are_written_and_read_as_on_the_cpu) {
  if (cuda::device_count() == 0) CUBELET_LEAVE_WITHOUT_GPU("there is no GPU");
  const auto gpu = cuda::open_device(0);
  const auto coder = gpu->make_coder();
  std::mt19937 random(1);
  expect_same_bits(*gpu, *coder, peak({128, 128, 128}, 1e-3), random);
  for (uint32_t seed = 0; seed < 150 && !HasFailure(); ++seed)
    expect_same_bits(*gpu, *coder, pyramid_case(seed, 100'000), random);
}

TEST(PyramidsOnGpu, are_the_same_however_many_share_the_card) {
  if (cuda::device_count() == 0) CUBELET_LEAVE_WITHOUT_GPU("there is no GPU");
  const auto gpu = cuda::open_device(0);
  const auto coder = gpu->make_coder();
  const Case test = peak({70, 60, 80}, 0.1);
  const Bytes wanted = encode_on(cpu_device(), test).bytes;
  ASSERT_TRUE(is_pyramid(wanted));
  const Placed values(*gpu, test.volume), others(*gpu, test.volume);
  for (const size_t count : {3, 20, 40, 150}) {
    const std::vector<EncodeJob> jobs(count, {values.view()});
    for (const EncodedBrick& brick : coder->encode(jobs, test.settings))
      ASSERT_TRUE(brick.bytes == wanted) << count;
    const std::vector<DecodeJob> crowd(count, {wanted, others.view(), {}});
    EXPECT_TRUE(decode_on(*gpu, *coder, wanted, read_brick_header(wanted), nullptr, crowd).bytes ==
                decode_on(cpu_device(), wanted).bytes)
        << count;
  }
}

}  // namespace
}  // namespace cubelet::test
