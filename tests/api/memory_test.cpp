// cubelet_encode and cubelet_decode: pointers, the container, and bad arguments.
#include <gmock/gmock.h>

#include <cmath>
#include <future>

#include "api/support.hpp"
#include "cpu/cpu_device.hpp"
#include "cuda/cuda_device.hpp"

namespace api_test {
namespace {

using testing::HasSubstr;

class Memory : public OnEachDevice {
 protected:
  cubelet_status try_decode(const Buffer& bytes, size_t capacity_bytes) {
    Buffer values(capacity_bytes);
    return cubelet_decode(context, bytes.data(), bytes.size(), values.data(), values.size(),
                          nullptr);
  }
};
RUN_ON_EACH_DEVICE(Memory);

TEST_P(Memory, values_in_the_devices_memory_give_the_same_bytes_and_bits) {
  const ContextPtr small = open_context(GetParam().c_str(), 3, 1 << 20);
  Volume volume = wave_volume(CUBELET_FLOAT32, {40, 70, 100});
  const auto device =
      GetParam() == "cpu" ? cubelet::cpu::open_device() : cubelet::cuda::open_device(0);
  const cubelet::DeviceMemory memory = device->allocate(volume.bytes.size());
  const auto view = [](std::byte* data) {
    return cubelet::dense_view(data, cubelet::Type::kF32, {40, 70, 100});
  };
  device->make_coder()->copy(view(volume.bytes.data()), view(memory.get()));

  const Encoded encoded = encode(small.get(), volume, bound(CUBELET_REL, 1e-3), memory.get());
  EXPECT_EQ(encoded.report.device, device->name());
  EXPECT_TRUE(encoded.bytes == encode(small.get(), volume, bound(CUBELET_REL, 1e-3)).bytes);

  ASSERT_EQ(cubelet_decode(context, encoded.bytes.data(), encoded.bytes.size(), memory.get(),
                           volume.bytes.size(), nullptr),
            CUBELET_OK);
  device->make_coder()->copy(view(memory.get()), view(volume.bytes.data()));
  EXPECT_TRUE(volume.bytes == decode(open_context("cpu").get(), encoded.bytes).bytes);
}

TEST_P(Memory, the_bytes_do_not_depend_on_the_result_that_was_freed_before) {
  const ContextPtr small = open_context(GetParam().c_str(), 3, 1 << 20);
  const Volume volume = wave_volume(CUBELET_INT16, {20, 64, 128});
  const Buffer first = encode(small.get(), volume, bound(CUBELET_ABS, 2)).bytes;
  for (const double other_bound : {0, 2, 6, 90}) {
    encode(small.get(), volume, bound(CUBELET_ABS, other_bound));
    EXPECT_TRUE(encode(small.get(), volume, bound(CUBELET_ABS, 2)).bytes == first);
  }
}

TEST_P(Memory, many_threads_share_one_context) {
  const ContextPtr shared = open_context(GetParam().c_str(), 3, 1 << 20);
  std::vector<std::future<testing::AssertionResult>> results;
  for (uint64_t i = 0; i < 5; ++i) {
    results.push_back(std::async(std::launch::async, [&, i] {
      return round_trips(shared.get(), wave_volume(CUBELET_FLOAT32, {20 + i, 64, 70}),
                         bound(CUBELET_REL, 1e-3));
    }));
  }
  for (auto& result : results) EXPECT_TRUE(result.get());
}

TEST_P(Memory, every_flipped_bit_and_every_cut_is_damage) {
  const Volume volume = wave_volume(CUBELET_INT16, {3, 9, 12});
  const Buffer sound = encode(context, volume, bound(CUBELET_ABS, 2)).bytes;
  ASSERT_EQ(try_decode(sound, volume.bytes.size()), CUBELET_OK);
  for (size_t bit = 0; bit < 8 * sound.size(); ++bit) {
    Buffer flipped = sound;
    flipped[bit / 8] ^= std::byte{1} << bit % 8;
    EXPECT_EQ(try_decode(flipped, volume.bytes.size()), CUBELET_DAMAGED) << "bit " << bit;
  }
  for (auto end = sound.begin(); end != sound.end(); ++end) {
    EXPECT_EQ(try_decode({sound.begin(), end}, volume.bytes.size()), CUBELET_DAMAGED);
  }
}

TEST_P(Memory, too_little_room_is_refused_with_both_sizes) {
  const Volume volume = wave_volume(CUBELET_UINT8, {2, 10, 10});
  EXPECT_EQ(try_decode(encode(context, volume, bound(CUBELET_LOSSLESS)).bytes, 199),
            CUBELET_INVALID_ARGUMENT);
  EXPECT_THAT(cubelet_last_message(), testing::AllOf(HasSubstr("200"), HasSubstr("199")));
}

TEST_P(Memory, bad_arguments_are_refused_by_name) {
  Volume volume = wave_volume(CUBELET_INT16, {2, 3, 4});
  const auto expect_refusal = [](const Encoded& encoded, const char* word) {
    EXPECT_EQ(encoded.status, CUBELET_INVALID_ARGUMENT) << word;
    EXPECT_THAT(cubelet_last_message(), HasSubstr(word));
  };
  expect_refusal(encode(context, volume, bound(CUBELET_ABS, -1)), "0 or more");
  expect_refusal(encode(context, volume, bound(CUBELET_REL, NAN)), "finite");
  expect_refusal(encode(context, volume, bound(CUBELET_PSNR, 0)), "above 0");
  expect_refusal(encode(context, volume, bound(CUBELET_REL, 1)), "below 1");
  expect_refusal(encode(context, volume, bound(CUBELET_POINTWISE, 2)), "below 1");
  expect_refusal(encode(context, volume, bound(CUBELET_RATIO, 0.5)), "ratio");
  cubelet_settings settings = bound(CUBELET_ABS, 1);
  expect_refusal(encode(nullptr, volume, settings), "context");
  expect_refusal(encode(context, volume, settings, volume.bytes.data() + 1), "aligned");
  settings.fill_bits[settings.fill_count++] = 1 << 16;
  expect_refusal(encode(context, volume, settings), "fill value");
  volume.shape = {uint64_t{1} << 32, uint64_t{1} << 32, 1};
  expect_refusal(encode(context, volume, bound(CUBELET_ABS, 1)), "shape");
}

}  // namespace
}  // namespace api_test
