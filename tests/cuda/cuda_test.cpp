// Holds the GPU to the CPU, bit for bit.
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>

#include "base/plain_scan.hpp"
#include "base/reference.hpp"
#include "codec/blocks/body/batch.hpp"
#include "cpu/cpu_device.hpp"
#include "cuda/cuda_device.hpp"
#include "without_gpu.hpp"

namespace cubelet::test {
namespace {

// The first part of two bricks that differs, which points to the step that wrote it.
std::string first_difference(const Bytes& got, const Bytes& wanted) {
  if (!has_blocks(got) || !has_blocks(wanted)) return "one is verbatim";
  const auto tags_of = [](const Bytes& brick) {
    ByteReader in(open_brick(brick).rest);
    const uint64_t present = in.varint();
    std::array<uint64_t, kPartCount> tags{};
    for (int part = 0; part < kPartCount; ++part)
      tags[part] = (present >> part & 1) != 0 ? in.varint() : 0;
    return tags;
  };
  const auto tags = tags_of(got);
  const auto others = tags_of(wanted);
  std::string parts = "from byte " +
                      std::to_string(std::ranges::mismatch(got, wanted).in1 - got.begin()) +
                      "; the sizes of parts";
  for (int part = 0; part < kPartCount; ++part) {
    if (tags[part] != others[part]) parts += ' ' + std::to_string(part);
  }
  return parts;
}

void expect_same(const EncodedBrick& got, const EncodedBrick& wanted) {
  EXPECT_TRUE(got.bytes == wanted.bytes) << first_difference(got.bytes, wanted.bytes);
  EXPECT_NEAR(got.relative_squared_error, wanted.relative_squared_error,
              1e-9 * wanted.relative_squared_error);
  EXPECT_EQ(got.worst_error, wanted.worst_error);
}

// By default twelve whole blocks of one kind, so that most take one mode untried, and some short
// ones.
Case uniform_case(const std::string& name, Type type, double bound,
                  const std::function<double(int z, int y, int x, double noise)>& field,
                  Shape shape = {32, 64, 195}) {
  std::mt19937 random(1);
  Case test =
      changed(make_case(name, type, shape, ErrorMode::kAbsolute, bound), [&](double, int64_t i) {
        const auto z = static_cast<int>(i / shape.x / shape.y);
        const auto y = static_cast<int>(i / shape.x % shape.y);
        const auto x = static_cast<int>(i % shape.x);
        return field(z, y, x, static_cast<double>(random() % 10000) / 10000);
      });
  test.settings.keep_zeros = true;
  return test;
}

// These suit the predictor.
double ridges(int z, int y, int x, double noise) {
  const double wave =
      std::sin(0.003 * x * y + 0.004 * z * x + 0.2 * y) * std::cos(0.01 * y * z + 0.1 * x);
  return 90 * std::abs(wave) + 5 + noise / 8;
}

// So many of the predictor's fast-path blocks that a batch with them takes their own decoder.
class Crowd {
 public:
  Crowd(Device& gpu, Device& cpu) {
    const Case test = uniform_case("crowd", Type::kF32, 0.1, ridges);
    brick_ = encode_on(cpu, test).bytes;
    constexpr int kCopies = 64;
    const size_t size_bytes = test.volume.bytes.size();
    memory_ = gpu.allocate(kCopies * size_bytes);
    for (int i = 0; i < kCopies; ++i)
      jobs.push_back(
          {brick_, dense_view(memory_.get() + i * size_bytes, Type::kF32, test.volume.shape), {}});
  }

  std::vector<DecodeJob> jobs;

 private:
  Bytes brick_;
  DeviceMemory memory_;
};

std::vector<Case> fast_path_cases() {
  const auto waves = [](int z, int y, int x, double noise) {
    return 50 * std::sin(0.9 * x + 0.4 * y) * std::cos(0.7 * z + 0.2 * x) + noise;
  };
  const auto hills = [](int z, int y, int x, double noise) {
    return 60 + 50 * std::sin(0.002 * x * y + 0.003 * z * x) * std::cos(0.01 * y * z) + noise;
  };
  const auto spikes = [](int, int, int, double noise) { return noise > 0.9997 ? 900 : noise; };
  const auto rain = [=](int z, int y, int x, double noise) {
    return std::max(hills(z, y, x, noise) - 45, 0.0);
  };
  const auto calm = [=](int z, int y, int x, double noise) {
    return y % 32 < 12 ? 0 : waves(z, y, x, noise);
  };
  const auto specks = [=](int z, int y, int x, double noise) {
    return noise > 0.999 ? -0.25 : rain(z, y, x, noise);
  };
  // A transform and the predictor each win some blocks, and nearly tie between.
  const auto blend = [=](int z, int y, int x, double noise) {
    const double share = std::clamp((x - 50) / 90.0, 0.0, 1.0);
    return share * share * waves(z, y, x, 0) + (1 - share) * ridges(z, y, x, noise);
  };
  const auto gaps = [=](int z, int y, int x, double noise) {
    return noise > 0.9999 ? 0 : blend(z, y, x, noise);
  };
  const auto towers = [](int z, int y, int x, double noise) {
    return noise > 0.9998 ? 900 : ridges(z, y, x, noise);
  };
  std::vector<Case> cases{uniform_case("blend", Type::kF32, 0.1, blend),
                          uniform_case("coarse blend", Type::kF32, 1, blend),
                          uniform_case("blend with a few zeros", Type::kF32, 0.1, gaps),
                          uniform_case("codes of over 16 bits", Type::kF32, 0.008, towers),
                          uniform_case("coarse ridges", Type::kF32, 3, ridges),
                          uniform_case("ridges in doubles", Type::kF64, 0.1, ridges),
                          uniform_case("ridges in shorts", Type::kI16, 1, ridges),
                          uniform_case("ridges in bytes", Type::kU8, 1, ridges),
                          uniform_case("bytes", Type::kU8, 1, hills),
                          uniform_case("shorts", Type::kI16, 2, waves),
                          uniform_case("counts", Type::kU16, 1, rain),
                          uniform_case("doubles", Type::kF64, 0.05, hills),
                          uniform_case("calm doubles", Type::kF64, 0.3, calm),
                          uniform_case("spikes", Type::kF32, 0.1, spikes),
                          uniform_case("rain", Type::kF32, 0.3, rain),
                          uniform_case("calm", Type::kF32, 0.3, calm),
                          uniform_case("specks a bound below 0", Type::kF32, 0.25, specks)};
  for (const Type type : {Type::kU16, Type::kI16}) {
    for (const double gain : {1.0, 8.0, 300.0}) {
      const auto field = [=](int z, int y, int x, double noise) {
        return gain * (ridges(z, y, x, noise) - (type == Type::kI16 ? 50 : 0));
      };
      cases.push_back(uniform_case("exact shorts times " + std::to_string(gain), type, 0, field));
      cases.back().settings.error_mode = ErrorMode::kLossless;
    }
  }
  const auto add = [&](Case test, ErrorMode error_mode) {
    test.settings.error_mode = error_mode;
    cases.push_back(std::move(test));
  };
  add(uniform_case("pointwise ridges", Type::kF32, 0.002, ridges), ErrorMode::kPointwise);
  add(uniform_case("pointwise hills", Type::kF32, 0.02, hills), ErrorMode::kPointwise);
  add(uniform_case("pointwise signs", Type::kF32, 0.01, blend), ErrorMode::kPointwise);
  add(uniform_case("average blend", Type::kF32, 0.1, blend), ErrorMode::kAverage);
  add(uniform_case("average gaps", Type::kF32, 1, gaps), ErrorMode::kAverage);
  add(uniform_case("average ridges", Type::kF64, 0.1, ridges), ErrorMode::kAverage);
  add(uniform_case("average shorts", Type::kI16, 1.5, hills), ErrorMode::kAverage);
  for (const double bound : {8.0, 0.3, 0.03, 0.0008}) {
    cases.push_back(uniform_case("waves " + std::to_string(bound), Type::kF32, bound, waves));
    cases.push_back(uniform_case("hills " + std::to_string(bound), Type::kF32, bound, hills));
  }
  return cases;
}

// The parameter forces the path of cards with little shared memory.
class Cuda : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (cuda::device_count() == 0) CUBELET_LEAVE_WITHOUT_GPU("there is no GPU");
    gpu_ = cuda::open_device(0, {.small_shared_memory = GetParam()});
  }

  std::unique_ptr<Device> cpu_ = cpu::open_device();
  std::unique_ptr<Device> gpu_;
};

TEST_P(Cuda, WaveletMatchesConvolutionWithThePublishedTaps) {
  expect_matches_reference(*gpu_, Stage::kWavelet, Stage::kInverseWavelet);
}

TEST_P(Cuda, TensorTransformMatchesTheCosineTransform) {
  expect_matches_reference(*gpu_, Stage::kTensor, Stage::kInverseTensor);
}

TEST_P(Cuda, TransformsGiveTheCpusBitsForFullAndShortBlocks) {
  // The last has enough whole blocks that some thread blocks take two.
  for (const Volume& input :
       {random_volume(Type::kF32, {33, 49, 63}), random_volume(Type::kF64, {33, 49, 63}),
        random_volume(Type::kF32, {32, 64, 2240})}) {
    for (const Stage stage :
         {Stage::kWavelet, Stage::kInverseWavelet, Stage::kTensor, Stage::kInverseTensor}) {
      EXPECT_TRUE(run_stage(*gpu_, stage, input).bytes == run_stage(*cpu_, stage, input).bytes)
          << size_of(input.type) << " bytes, " << input.shape.x << " wide, stage "
          << static_cast<int>(stage);
    }
  }
}

std::vector<uint64_t> numbers_of(ScannedKeys found) {
  std::vector<uint64_t> numbers{found.present_count, found.range.lowest, found.range.highest};
  for (const auto& levels : found.by_index) {
    for (const KeyInterval& keys : levels)
      numbers.insert(numbers.end(), {keys.lowest, keys.highest});
  }
  if (found.listed.size() >= kMostListedKeys) return numbers;
  std::ranges::sort(found.listed, {}, &SeenKey::key);
  for (const auto& [key, count] : found.listed)
    numbers.insert(numbers.end(), {key, std::min<uint64_t>(count, 2)});
  return numbers;
}

TEST_P(Cuda, ScansFindWhatAPlainWalkFinds) {
  for (const Case& test : codec_cases()) {
    const Placed on_gpu(*gpu_, test.volume);
    const Placed on_host(*cpu_, test.volume);
    const auto scan_of = [&](const View& view, std::optional<KeyInterval> ordinary) {
      const auto [z, y, x] = view.shape;
      return KeyScan{view.data,
                     view.type,
                     {1, uint64_t(z), uint64_t(y), uint64_t(x)},
                     {0, view.plane_pitch, view.row_pitch},
                     test.settings.fills,
                     {false, !ordinary, !ordinary, !ordinary},
                     ordinary.has_value(),
                     ordinary.value_or(KeyInterval{})};
    };
    const ScannedKeys all = plain_scan(scan_of(on_host.view(), {}));
    const KeyInterval inner{all.range.lowest + 1, all.range.highest - 1};
    for (const auto& ordinary : {std::optional<KeyInterval>(), std::optional(inner)}) {
      EXPECT_EQ(numbers_of(gpu_->make_coder()->scan(scan_of(on_gpu.view(), ordinary))),
                numbers_of(plain_scan(scan_of(on_host.view(), ordinary))))
          << test.name;
    }
  }
}

TEST_P(Cuda, EncodingGivesTheCpusBytes) {
  for (const Case& test : codec_cases()) {
    const Bytes wanted = encode_on(*cpu_, test).bytes;
    const Bytes got = encode_on(*gpu_, test).bytes;
    EXPECT_TRUE(got == wanted) << test.name << ": " << first_difference(got, wanted);
  }
}

TEST_P(Cuda, EstimatedSizesAreTheCpusToo) {
  for (const Case& test : codec_cases()) {
    if (test.settings.chunk.frame_count == 1) continue;
    EXPECT_EQ(estimate_on(*gpu_, test), estimate_on(*cpu_, test)) << test.name;
  }
}

TEST_P(Cuda, FastPathBlocksGiveTheCpusBytes) {
  for (Case& test : fast_path_cases()) {
    for (const bool fast : {false, true}) {
      test.settings.speed = fast ? Speed::kFast : Speed::kDefault;
      SCOPED_TRACE(test.name + (fast ? ", fast" : ""));
      expect_same(encode_on(*gpu_, test), encode_on(*cpu_, test));
    }
  }
}

// With these counts of bricks, the predictor runs beside the trials, and after them.
TEST_P(Cuda, FastPathBlocksInALargeBatchGiveTheCpusBytes) {
  const auto coder = gpu_->make_coder();
  for (const Case& test : fast_path_cases()) {
    const EncodedBrick wanted = encode_on(*cpu_, test);
    const Placed placed(*gpu_, test.volume);
    for (const size_t count : {16, 72}) {
      SCOPED_TRACE(test.name + " times " + std::to_string(count));
      const auto bricks = coder->encode(std::vector(count, job_of(placed, test)), test.settings);
      for (const size_t i : {size_t{0}, count - 1}) expect_same(bricks[i], wanted);
    }
  }
}

// With more columns than multiprocessors, the last ones or all of them are a relay.
TEST_P(Cuda, FramesThatPassBetweenThreadBlocksGiveTheCpusBytesAndBits) {
  const auto coder = gpu_->make_coder();
  coder->use_stream(nullptr);
  const Case test = as_frames(uniform_case("relay", Type::kF32, 0.1, ridges, {7 * 10, 64, 195}), 7);
  const Placed placed(*gpu_, test.volume);
  const EncodeJob whole = job_of(placed, test);
  for (const size_t count : {12, 40}) {
    std::vector<EncodeJob> jobs(count, whole);
    for (size_t i = 0; i < count; ++i) jobs[i].frame_count -= static_cast<int>(i % 7);
    const std::vector<EncodedBrick> bricks = coder->encode(jobs, test.settings);
    const size_t size_bytes = test.volume.bytes.size();
    const DeviceMemory memory = gpu_->allocate(count * size_bytes);
    std::vector<DecodeJob> decoded;
    for (size_t i = 0; i < count; ++i) {
      decoded.push_back({bricks[i].bytes,
                         dense_view(memory.get() + i * size_bytes, Type::kF32, whole.values.shape),
                         {},
                         jobs[i].frame_count,
                         whole.frame_pitch});
    }
    coder->decode(decoded);
    const Placed on_host(*cpu_, test.volume);
    for (size_t i = 0; i < count; ++i) {
      EncodeJob job = job_of(on_host, test);
      job.frame_count = jobs[i].frame_count;
      expect_same(bricks[i], cpu_->make_coder()->encode({&job, 1}, test.settings).front());
      const Volume wanted = decode_on(*cpu_, bricks[i].bytes);
      auto got = wanted.bytes;
      coder->copy_bytes(decoded[i].target.data, got.data(), got.size());
      EXPECT_TRUE(got == wanted.bytes) << i;
    }
  }
}

TEST_P(Cuda, DecodingGivesTheCpusBitsWithoutItsHelp) {
  const auto coder = gpu_->make_coder();
  for (const Case& test : codec_cases()) {
    const Bytes brick = encode_on(*cpu_, test).bytes;
    bool on_cpu = false;
    EXPECT_TRUE(decode_on(*gpu_, *coder, brick, read_brick_header(brick), &on_cpu).bytes ==
                decode_on(*cpu_, brick).bytes)
        << test.name;
    EXPECT_EQ(on_cpu, !has_blocks(brick)) << test.name;
  }
}

TEST_P(Cuda, FastPathBlocksInALargeBatchDecodeAsOnTheCpuWholeOrDamaged) {
  std::mt19937 random(1);
  const Crowd crowd(*gpu_, *cpu_);
  const auto gpu_coder = gpu_->make_coder();
  const auto cpu_coder = cpu_->make_coder();
  for (const Case& test : fast_path_cases()) {
    const Bytes whole = encode_on(*cpu_, test).bytes;
    for (int turn = 0; turn < 5; ++turn) {
      const Bytes brick = turn == 0 ? whole : damage(whole, random);
      bool on_cpu = false;
      const auto values = [&](Device& device, Coder& coder, const std::vector<DecodeJob>& others) {
        try {
          return decode_on(device, coder, brick, read_brick_header(whole), &on_cpu, others).bytes;
        } catch (const Error& error) {
          if (turn == 0 ||
              (error.fault() != Fault::kDamaged && error.fault() != Fault::kNewerFormat))
            throw;
          return decltype(Volume::bytes)();
        }
      };
      const auto wanted = values(*cpu_, *cpu_coder, {});
      EXPECT_TRUE(values(*gpu_, *gpu_coder, crowd.jobs) == wanted)
          << test.name << ", turn " << turn;
      EXPECT_FALSE(turn == 0 && on_cpu) << test.name;
    }
  }
}

TEST_P(Cuda, DamageUnderAGoodChecksumIsRefusedAsOnTheCpuAndLeavesTheGpuWorking) {
  std::mt19937 random(1);
  const auto gpu_coder = gpu_->make_coder();
  const auto cpu_coder = cpu_->make_coder();
  int refused = 0;
  for (const Case& test : codec_cases()) {
    const Bytes brick = encode_on(*cpu_, test).bytes;
    for (int turn = 0; turn < 12; ++turn) {
      const Bytes bad = damage(brick, random);
      const auto is_refused = [&](Device& device, Coder& coder) {
        try {
          decode_on(device, coder, bad, read_brick_header(brick));
          return false;
        } catch (const Error& error) {
          if (error.fault() != Fault::kDamaged && error.fault() != Fault::kNewerFormat) throw;
          return true;
        }
      };
      const bool wanted = is_refused(*cpu_, *cpu_coder);
      EXPECT_EQ(is_refused(*gpu_, *gpu_coder), wanted) << test.name << ", turn " << turn;
      refused += wanted ? 1 : 0;
    }
  }
  EXPECT_GT(refused, 100);
}

// More blocks than multiprocessors, more bytes than the pool starts with, and both precisions.
TEST_P(Cuda, ALargeMixedBatchGivesTheCpusBricks) {
  Volume volume = random_volume(Type::kF32, {64, 4, 4800});
  volume.set_bits(0, bits_from(Type::kF32, 1e4));
  constexpr Shape kBrick{32, 4, 4800};
  const auto bricks_from = [&](Device& device, const Volume& values, Shape brick, double bound) {
    const Placed placed(device, values);
    const EncodeJob halves[] = {{placed.view().window({}, brick)},
                                {placed.view().window({brick.z, 0, 0}, brick)}};
    const auto bricks = device.make_coder()->encode(
        halves, {ErrorMode::kAbsolute, bound, Speed::kDefault, {}, {brick}});
    return std::pair{bricks[0].bytes, bricks[1].bytes};
  };
  EXPECT_TRUE(bricks_from(*gpu_, volume, kBrick, 0.01) == bricks_from(*cpu_, volume, kBrick, 0.01));
  const Volume dense = random_volume(Type::kF64, {64, 64, 96});
  EXPECT_TRUE(bricks_from(*gpu_, dense, {32, 64, 96}, 1e-8) ==
              bricks_from(*cpu_, dense, {32, 64, 96}, 1e-8));
}

TEST_P(Cuda, BricksOfWholeAndShortBlocksInOneBatchGiveTheCpusBytes) {
  const Case test = uniform_case("ridges", Type::kF32, 0.1, ridges, {140, 100, 107});
  const auto bricks_from = [&](Device& device) {
    const Placed placed(device, test.volume);
    std::vector<EncodeJob> jobs;
    for (const auto& [z, depth] : {std::pair{0, 70}, {70, 5}, {75, 65}})
      jobs.push_back({placed.view().window({z, 0, 0}, {depth, 100, 107})});
    std::vector<Bytes> bricks;
    for (EncodedBrick& brick : device.make_coder()->encode(jobs, test.settings))
      bricks.push_back(std::move(brick.bytes));
    return bricks;
  };
  EXPECT_TRUE(bricks_from(*gpu_) == bricks_from(*cpu_));
}

TEST_P(Cuda, TheCallersOwnContextOrNoneStaysCurrent) {
  const std::unique_ptr<void, int (*)(void*)> driver(dlopen("libcuda.so.1", RTLD_LAZY), dlclose);
  const auto call = [&](const char* name, auto... arguments) {
    return reinterpret_cast<int (*)(decltype(arguments)...)>(dlsym(driver.get(), name))(
        arguments...);
  };
  const Case test = codec_cases().front();
  void* own = nullptr;
  ASSERT_EQ(call("cuCtxCreate_v2", &own, 0U, 0), 0);
  EXPECT_TRUE(encode_on(*gpu_, test).bytes == encode_on(*cpu_, test).bytes);
  void* current = nullptr;
  EXPECT_EQ(call("cuCtxGetCurrent", &current), 0);
  EXPECT_EQ(current, own);
  EXPECT_EQ(call("cuCtxDestroy_v2", own), 0);

  ASSERT_EQ(call("cuCtxSetCurrent", static_cast<void*>(nullptr)), 0);
  encode_on(*gpu_, test);
  EXPECT_FALSE(cuda::device_of(&test));
  EXPECT_EQ(call("cuCtxGetCurrent", &current), 0);
  EXPECT_EQ(current, nullptr);
}

INSTANTIATE_TEST_SUITE_P(, Cuda, testing::Bool(), [](const auto& test) {
  return test.param ? "SmallSharedMemory" : "OwnSharedMemory";
});

TEST(CudaDevice, OneThatIsNotThereIsRefusedWithTheReason) {
  try {
    cuda::open_device(cuda::device_count());
    FAIL() << "it was opened";
  } catch (const Error& error) {
    EXPECT_EQ(error.fault(), Fault::kNoDevice);
    EXPECT_STRNE(error.what(), "");
  }
}

}  // namespace
}  // namespace cubelet::test
