// Holds the GPU to the CPU, stage by stage, so that a mismatch names the first stage that differs.
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "core/reference.hpp"
#include "cpu/cpu_device.hpp"
#include "cpu/cpu_engine.hpp"
#include "cuda/cuda_device.hpp"
#include "without_gpu.hpp"

namespace cubelet::test {
namespace {

// What each stage of an encoding gave, in order, as bytes.
using Trace = std::vector<std::pair<std::string, Bytes>>;

template <class... Fields>
Bytes bytes_of(const Fields&... fields) {
  Bytes bytes;
  (put_bytes(bytes, std::as_bytes(std::span(&fields, 1))), ...);
  return bytes;
}

class TracedEngine final : public BlockEngine {
 public:
  TracedEngine(std::unique_ptr<BlockEngine> engine, Trace& trace)
      : engine_(std::move(engine)), trace_(trace) {}

  std::span<const BlockSurvey> survey(std::span<const View> blocks,
                                      const MissingRule& rule) override {
    const auto surveys = engine_->survey(blocks, rule);
    for (const BlockSurvey& s : surveys) {
      trace_.emplace_back("survey",
                          bytes_of(s.lowest_key, s.highest_key, s.least_magnitude, s.used_bits,
                                   s.lowest_missing_bits, s.highest_missing_bits, s.missing_count));
    }
    return surveys;
  }
  std::span<const KeyRange> keys_between(std::span<const View> blocks, const MissingRule& rule,
                                         KeyRange outer) override {
    const auto ranges = engine_->keys_between(blocks, rule, outer);
    for (const KeyRange& range : ranges) trace_.emplace_back("runners-up", bytes_of(range));
    return ranges;
  }
  std::span<const Gram> sample(const Batch& batch, std::span<const int> targets,
                               int count) override {
    const auto grams = engine_->sample(batch, targets, count);
    for (const Gram& gram : grams) trace_.emplace_back("Gram matrix", bytes_of(gram));
    return grams;
  }
  CodedBlocks encode(const Batch& batch) override {
    const CodedBlocks coded = engine_->encode(batch);
    for (const BlockCode& code : coded.codes) {
      const BlockHeader& h = code.header;
      trace_.emplace_back("choice of mode", bytes_of(h.mode, h.step, h.taps, h.exact, h.level));
      trace_.emplace_back("classes", bytes_of(code.classes));
      for (int piece = 0; piece < kPieceCount; ++piece) {
        const std::byte* first = coded.pieces + code.pieces[piece].start;
        trace_.emplace_back("piece " + std::to_string(piece),
                            Bytes(first, first + code.pieces[piece].size_bytes));
      }
    }
    return coded;
  }
  void decode(const Batch& batch, std::span<const BlockCode> codes, ByteSpan pieces) override {
    engine_->decode(batch, codes, pieces);
  }
  std::span<std::byte> staging(size_t size_bytes) override { return engine_->staging(size_bytes); }
  void copy(const View& from, const View& to) override { engine_->copy(from, to); }

 private:
  std::unique_ptr<BlockEngine> engine_;
  Trace& trace_;
};

Trace trace_encoding(Device& device, std::unique_ptr<BlockEngine> engine, const Case& test) {
  Trace trace;
  const Placed placed(device, test.volume);
  const View view = placed.view();
  const auto coder = make_coder(std::make_unique<TracedEngine>(std::move(engine), trace));
  coder->scan(view, test.settings.fills);
  const EncodeJob job{view};
  Bytes brick = coder->encode({&job, 1}, test.settings).front().bytes;
  trace.emplace_back("finished brick", std::move(brick));
  return trace;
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

TEST_P(Cuda, EveryStageOfEncodingGivesTheCpusBits) {
  for (const Case& test : codec_cases()) {
    const Trace wanted = trace_encoding(*cpu_, cpu::make_engine(), test);
    const Trace got = trace_encoding(*gpu_, cuda::make_engine(0, {GetParam()}), test);
    const auto first = std::ranges::mismatch(wanted, got).in1;
    EXPECT_TRUE(first == wanted.end())
        << test.name << ": " << first->first << " differs, at step " << first - wanted.begin();
  }
}

TEST_P(Cuda, DecodingGivesTheCpusBits) {
  for (const Case& test : codec_cases()) {
    const Bytes brick = encode_on(*cpu_, test).bytes;
    EXPECT_TRUE(decode_on(*gpu_, brick).bytes == decode_on(*cpu_, brick).bytes) << test.name;
  }
}

// More blocks than multiprocessors, more bytes than the arena starts with, and both precisions.
TEST_P(Cuda, ALargeMixedBatchGivesTheCpusBricks) {
  Volume volume = random_volume(Type::kF32, {64, 4, 4800});
  volume.set_bits(0, bits_from(Type::kF32, 1e4));
  constexpr Shape kBrick{32, 4, 4800};
  const auto bricks_from = [&](Device& device, const Volume& values, Shape brick, double bound) {
    const Placed placed(device, values);
    const EncodeJob halves[] = {{placed.view().window({}, brick)},
                                {placed.view().window({brick.z, 0, 0}, brick)}};
    const auto bricks =
        device.make_coder()->encode(halves, {ErrorMode::kAbsolute, bound, false, {}, {brick}});
    return std::pair{bricks[0].bytes, bricks[1].bytes};
  };
  EXPECT_TRUE(bricks_from(*gpu_, volume, kBrick, 0.01) == bricks_from(*cpu_, volume, kBrick, 0.01));
  const Volume dense = random_volume(Type::kF64, {64, 64, 96});
  EXPECT_TRUE(bricks_from(*gpu_, dense, {32, 64, 96}, 1e-8) ==
              bricks_from(*cpu_, dense, {32, 64, 96}, 1e-8));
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
