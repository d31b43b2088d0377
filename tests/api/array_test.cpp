// cubelet_encode_array and cubelet_decode_array: ranks, strides, buffers, memories and streams.
#include <dlfcn.h>
#include <gmock/gmock.h>

#include <fstream>
#include <future>
#include <numeric>
#include <random>
#include <thread>

#include "api/support.hpp"
#include "base/geometry.hpp"
#include "cpu/cpu_device.hpp"
#include "cuda/cuda_device.hpp"

namespace api_test {
namespace {

using cubelet::Dims;
using cubelet::product;
using testing::HasSubstr;

constexpr std::byte kUntouched{0x5a};

cubelet_array array_of(void* data, const Dims& shape, const int64_t* strides = nullptr) {
  cubelet_array array{sizeof array, data,   CUBELET_FLOAT32, static_cast<int>(shape.size()),
                      {},           strides};
  std::ranges::copy(shape, array.shape);
  return array;
}

cubelet_options options_of(cubelet_bound_kind kind, double value = 0) {
  cubelet_options options{};
  options.struct_size = sizeof options;
  options.kind = kind;
  options.value = value;
  return options;
}

Volume values_for(const Dims& shape) {
  return wave_volume(CUBELET_FLOAT32, {1, 1, product(shape)});
}

class Arrays : public OnEachDevice {
 protected:
  void SetUp() override {
    OnEachDevice::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    device_ = GetParam() == "cpu" ? cubelet::cpu::open_device() : cubelet::cuda::open_device(0);
    coder_ = device_->make_coder();
    result.struct_size = sizeof result;
  }

  // A copy that lasts as long as the test.
  std::byte* put(const Buffer& bytes, bool on_device = true) {
    std::byte* copy = on_device ? memory_.emplace_back(device_->allocate(bytes.size() + 1)).get()
                                : host_.emplace_back(bytes.size() + 1).data();
    coder_->copy_bytes(bytes.data(), copy, bytes.size());
    return copy;
  }
  std::byte* room(size_t size, bool on_device = true) {
    return put(Buffer(size, kUntouched), on_device);
  }
  Buffer get(const std::byte* data, size_t size) {
    Buffer bytes(size);
    coder_->copy_bytes(data, bytes.data(), size);
    return bytes;
  }

  Buffer encode_array(const cubelet_array& array, const cubelet_options& options,
                      bool to_device = true, void* stream = nullptr) {
    size_t capacity = 0;
    EXPECT_EQ(cubelet_max_encoded_size(context, &array, &capacity), CUBELET_OK);
    std::byte* bytes = room(capacity + 1, to_device) + 1;
    EXPECT_EQ(cubelet_encode_array(context, &array, &options, bytes, capacity, stream, &result),
              CUBELET_OK)
        << cubelet_last_message();
    return get(bytes, result.encoded_bytes);
  }
  cubelet_status decode_array(const Buffer& bytes, const cubelet_array& array,
                              bool from_device = true) {
    return cubelet_decode_array(context, put(bytes, from_device), bytes.size(), &array, nullptr,
                                &result);
  }

  cubelet_result result{};

 private:
  std::unique_ptr<cubelet::Device> device_;
  std::unique_ptr<cubelet::Coder> coder_;
  std::vector<cubelet::DeviceMemory> memory_;
  std::vector<Buffer> host_;
};
RUN_ON_EACH_DEVICE(Arrays);

TEST_P(Arrays, every_rank_keeps_the_bound_and_gives_the_same_bytes_in_any_memory) {
  cubelet_close(context);
  context = open_context(GetParam().c_str(), 3, 1 << 20).release();
  for (const Dims& shape : {Dims{1},
                            {100003},
                            {3, 40000},
                            {20000, 3},
                            {301, 411},
                            {40, 50, 70},
                            {33, 65, 2},
                            {5, 20, 33, 47},
                            {40, 3, 33, 47},
                            {20, 33, 47, 3}}) {
    SCOPED_TRACE(cubelet::shape_text(shape));
    const Volume volume = values_for(shape);
    Buffer first;
    for (const int place : {0, 1, 2, 3}) {
      const bool values_there = place / 2 == 1;
      const bool bytes_there = place % 2 == 1;
      const Buffer bytes = encode_array(array_of(put(volume.bytes, values_there), shape),
                                        options_of(CUBELET_REL, 1e-3), bytes_there);
      if (place == 0) first = bytes;
      EXPECT_TRUE(bytes == first) << place;
      const double limit = result.error_limit;

      std::byte* values = room(volume.bytes.size(), values_there);
      cubelet_array array = array_of(values, {});
      ASSERT_EQ(
          cubelet_describe_array(context, put(bytes, bytes_there), bytes.size(), nullptr, &array),
          CUBELET_OK);
      EXPECT_EQ(Dims(array.shape, array.shape + array.rank), shape);
      ASSERT_EQ(decode_array(bytes, array, bytes_there), CUBELET_OK) << cubelet_last_message();
      // A lone value is smallest verbatim.
      EXPECT_THAT(result.device, testing::StartsWith(shape == Dims{1} ? "cpu" : GetParam()));
      EXPECT_TRUE(keeps_promises(volume,
                                 {volume.type, volume.shape, get(values, volume.bytes.size())},
                                 bound(CUBELET_REL, 1e-3), limit));
    }
  }
}

TEST_P(Arrays, any_strides_give_the_dense_arrays_bytes_and_leave_the_gaps_alone) {
  std::mt19937 random(5);
  for (int round = 0; round < 24; ++round) {
    Dims shape(1 + round % 4);
    for (uint64_t& length : shape) length = 1 + random() % (shape.size() > 2 ? 9 : 40);
    // The first rounds are boxes within a larger array. The others turn and flip the axes too.
    const bool twisted = round >= 8;
    std::vector<size_t> order(shape.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (twisted) std::ranges::shuffle(order, random);
    std::vector<int64_t> strides(shape.size());
    int64_t span = twisted ? 8 : 4;
    int64_t origin = 0;
    for (const size_t axis : order) {
      const auto length = static_cast<int64_t>(shape[axis]);
      strides[axis] = twisted && random() % 2 == 0 ? -span : span;
      if (strides[axis] < 0) origin += (length - 1) * span;
      span *= length + static_cast<int64_t>(random() % 3);
    }
    const Volume volume = values_for(shape);
    Buffer spread(span, kUntouched);
    const cubelet::GridOf<Dims> places(cubelet::Slab::whole(shape), Dims(shape.size(), 1));
    for (uint64_t i = 0; i < places.size(); ++i) {
      const Dims place = places[i].start;
      int64_t at = origin;
      for (size_t axis = 0; axis < place.size(); ++axis)
        at += static_cast<int64_t>(place[axis]) * strides[axis];
      std::copy_n(&volume.bytes[4 * i], 4, &spread[at]);
    }

    const cubelet_options exact = options_of(CUBELET_LOSSLESS);
    const Buffer bytes = encode_array(array_of(put(spread) + origin, shape, strides.data()), exact);
    EXPECT_TRUE(bytes == encode_array(array_of(put(volume.bytes), shape), exact)) << round;
    std::byte* back = room(span);
    ASSERT_EQ(decode_array(bytes, array_of(back + origin, shape, strides.data())), CUBELET_OK);
    EXPECT_TRUE(get(back, span) == spread) << round;
  }
}

TEST_P(Arrays, noise_fits_the_largest_size_and_a_short_buffer_is_refused_and_not_overrun) {
  Buffer noise(size_t{4} * 30 * 40 * 50);
  std::ranges::generate(noise,
                        [random = std::mt19937(1)]() mutable { return std::byte(random()); });
  const cubelet_array array = array_of(put(noise), {30, 40, 50});
  const cubelet_options exact = options_of(CUBELET_LOSSLESS);
  const size_t size = encode_array(array, exact).size();
  for (const size_t capacity : {size_t{0}, size_t{70}, size - 1, size}) {
    std::byte* bytes = room(size + 8);
    EXPECT_EQ(cubelet_encode_array(context, &array, &exact, bytes, capacity, nullptr, &result),
              capacity == size ? CUBELET_OK : CUBELET_INVALID_ARGUMENT);
    EXPECT_TRUE(get(bytes + capacity, size + 8 - capacity) ==
                Buffer(size + 8 - capacity, kUntouched));
  }
}

TEST_P(Arrays, a_search_delivers_into_the_buffer) {
  Volume volume = wave_volume(CUBELET_FLOAT32, {40, 50, 70});
  const cubelet_array array = array_of(put(volume.bytes), {40, 50, 70});
  const Buffer bytes = encode_array(array, options_of(CUBELET_PSNR, 60));
  EXPECT_NEAR(psnr_of(volume, decode(context, bytes)), 60.15, 0.15);
  EXPECT_NEAR(1.0 * volume.bytes.size() / encode_array(array, options_of(CUBELET_RATIO, 8)).size(),
              8, 0.4);
}

TEST_P(Arrays, damage_in_the_devices_memory_is_reported_and_the_next_call_works) {
  const Volume volume = values_for({9, 20, 30});
  const cubelet_array array = array_of(put(volume.bytes), {9, 20, 30});
  const Buffer sound = encode_array(array, options_of(CUBELET_ABS, 0.5));
  for (size_t at = 0; at < sound.size(); at += 1 + at / 8) {
    Buffer flipped = sound;
    flipped[at] ^= std::byte{16};
    EXPECT_EQ(decode_array(flipped, array), CUBELET_DAMAGED) << at;
  }
  EXPECT_EQ(decode_array(sound, array), CUBELET_OK);
}

TEST_P(Arrays, a_target_that_does_not_suit_is_refused_by_name) {
  std::byte* values = put(values_for({4, 6}).bytes);
  const Buffer bytes = encode_array(array_of(values, {4, 6}), options_of(CUBELET_ABS, 1));
  const auto expect_refusal = [&](const cubelet_array& array, const char* word) {
    EXPECT_EQ(decode_array(bytes, array), CUBELET_INVALID_ARGUMENT) << word;
    EXPECT_THAT(cubelet_last_message(), HasSubstr(word));
  };
  expect_refusal(array_of(values, {6, 4}), "6x4");
  expect_refusal(array_of(values, {}), "rank");
  expect_refusal(array_of(nullptr, {4, 6}), "NULL");
  expect_refusal(array_of(values, {4, 6}, std::array<int64_t, 2>{20, 4}.data()), "overlap");
  expect_refusal(array_of(values, {4, 6}, std::array<int64_t, 2>{26, 4}.data()), "multiple");
  cubelet_array array = array_of(values, {4, 6});
  array.type = CUBELET_INT32;
  expect_refusal(array, "type");
  array.struct_size = 0;
  expect_refusal(array, "struct_size");
}

TEST_P(Arrays, a_longer_struct_is_taken_unless_it_asks_for_more) {
  struct {
    cubelet_options known;
    uint64_t later;
  } options{options_of(CUBELET_ABS, 1), 0};
  options.known.struct_size = sizeof options;
  const cubelet_array array = array_of(put(values_for({50}).bytes), {50});
  EXPECT_FALSE(encode_array(array, options.known).empty());
  options.later = 1;
  EXPECT_EQ(cubelet_encode_array(context, &array, &options.known, room(999), 999, nullptr, &result),
            CUBELET_INVALID_ARGUMENT);
}

TEST_P(Arrays, options_from_before_bound_only_are_taken) {
  const cubelet_array array = array_of(put(values_for({5000}).bytes), {5000});
  cubelet_options options = options_of(CUBELET_ABS, 1);
  const Buffer expected = encode_array(array, options);
  options.struct_size = offsetof(cubelet_options, bound_only);
  options.bound_only = options.reserved = -1;  // whatever follows the caller's struct
  EXPECT_EQ(encode_array(array, options), expected);
}

TEST_P(Arrays, a_region_has_the_values_of_the_whole_and_one_that_does_not_fit_is_refused) {
  const Dims shape{5, 40, 50, 70};
  const Volume volume = values_for(shape);
  const cubelet_array whole = array_of(put(volume.bytes), shape);
  const Buffer bytes = encode_array(whole, options_of(CUBELET_ABS, 1));
  ASSERT_EQ(decode_array(bytes, whole), CUBELET_OK);
  const Volume all{volume.type, volume.shape,
                   get(static_cast<std::byte*>(whole.data), volume.bytes.size())};

  cubelet_region region{sizeof region, 0, 0, {3, 33, 0, 2}, {1, 0, 2, 0}, {0, 0, 49, 30}, {}, 0, 0};
  const Dims lengths{1, 7, 2, 3};
  std::byte* values = room(product(lengths, 4));
  const cubelet_array part = array_of(values, lengths);
  const auto decode_region = [&] {
    return cubelet_decode_region(context, put(bytes), bytes.size(), &region, &part, nullptr,
                                 &result);
  };
  ASSERT_EQ(decode_region(), CUBELET_OK) << cubelet_last_message();
  const Volume some{volume.type, {7, 2, 3}, get(values, product(lengths, 4))};
  for (uint64_t i = 0; i < some.count(); ++i) {
    EXPECT_EQ(some.bits(i),
              all.bits(((3 * 40 + 33 + i / 6) * 50 + i / 3 % 2 * 49) * 70 + 2 + i % 3 * 30));
  }

  const auto expect_refusal = [&](auto& field, auto value, const char* cause) {
    const auto before = std::exchange(field, value);
    EXPECT_EQ(decode_region(), CUBELET_INVALID_ARGUMENT);
    EXPECT_THAT(cubelet_last_message(), HasSubstr(cause));
    field = before;
  };
  expect_refusal(region.step[2], UINT64_MAX, "past the end of axis 2");
  expect_refusal(region.start[0], 5U, "past the end of axis 0");
  expect_refusal(region.count[1], 6U, "that of the region is 1x6x2x3");
  expect_refusal(region.coarse, 3, "2, 4 or 8");
  expect_refusal(region.rank, 3, "rank");
}

TEST_P(Arrays, an_empty_array_keeps_its_shape) {
  const cubelet_array array = array_of(nullptr, {3, 0, 5});
  const Buffer bytes = encode_array(array, options_of(CUBELET_REL, 0.1));
  EXPECT_EQ(decode_array(bytes, array), CUBELET_OK);
  EXPECT_EQ(decode(context, bytes).shape, (Extent{3, 0, 5}));
}

TEST_P(Arrays, the_bytes_that_release_0_1_wrote_are_decoded_by_the_cpu) {
  Buffer bytes;
  std::ifstream file(CUBELET_RELEASED_BYTES, std::ios::binary);
  for (char byte = 0; file.get(byte);) bytes.push_back(std::byte(byte));
  Buffer expected(size_t{70} * 32 * 32);
  for (size_t i = 0; i < expected.size(); ++i) expected[i] = std::byte(i / 32 / 32 / 20);
  EXPECT_TRUE(decode(context, bytes).bytes == expected);

  std::byte* values = room(expected.size());
  cubelet_array array = array_of(values, {70, 32, 32});
  array.type = CUBELET_UINT8;
  ASSERT_EQ(decode_array(bytes, array), CUBELET_OK);
  EXPECT_TRUE(get(values, expected.size()) == expected);
  EXPECT_THAT(result.device, testing::StartsWith("cpu"));
}

// Calls a function of CUDA's driver, which these tests do not link.
template <class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
  ASSERT_EQ(reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name))(arguments...), 0) << name;
}

using GpuArrays = Arrays;
INSTANTIATE_TEST_SUITE_P(Device, GpuArrays, testing::Values("cuda"),
                         [](const auto& device) { return device.param; });

TEST_P(GpuArrays, work_that_is_queued_on_the_stream_comes_first) {
  const Volume volume = wave_volume(CUBELET_FLOAT32, {40, 50, 70});
  const size_t size = volume.bytes.size();
  const std::byte* source = put(volume.bytes);
  std::byte* bytes = room(2 * size);
  const cubelet_array array = array_of(room(size), {40, 50, 70});
  const cubelet_options exact = options_of(CUBELET_LOSSLESS);
  encode_array(array, exact);  // CUDA may wait for every stream as it loads a kernel

  void* primary = nullptr;
  void* stream = nullptr;
  constexpr unsigned kNonBlocking = 1;
  call_driver("cuDevicePrimaryCtxRetain", &primary, 0);
  call_driver("cuCtxPushCurrent_v2", primary);
  call_driver("cuStreamCreate", &stream, kNonBlocking);
  const auto dawdle = +[](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(100)); };
  call_driver("cuLaunchHostFunc", stream, dawdle, primary);
  call_driver("cuMemcpyDtoDAsync_v2", array.data, source, size, stream);
  EXPECT_EQ(cubelet_encode_array(context, &array, &exact, bytes, 2 * size, stream, &result),
            CUBELET_OK);
  call_driver("cuStreamDestroy_v2", stream);
  call_driver("cuCtxPopCurrent_v2", &primary);
  call_driver("cuDevicePrimaryCtxRelease_v2", 0);
  EXPECT_TRUE(decode(context, get(bytes, result.encoded_bytes)).bytes == volume.bytes);
}

TEST_P(GpuArrays, a_call_that_allocates_waits_for_no_other_stream) {
  const Volume volume = wave_volume(CUBELET_FLOAT32, {128, 128, 128});
  const size_t size = volume.bytes.size();
  std::byte* bytes = room(2 * size);
  const cubelet_array large = array_of(put(volume.bytes), {128, 128, 128});
  const cubelet_array small = array_of(large.data, {32, 32, 32});
  const cubelet_options options = options_of(CUBELET_REL, 1e-3);
  for (const cubelet_array& array : {small, large})
    decode_array(encode_array(array, options), array);  // loads the kernels

  void* primary = nullptr;
  void* streams[2] = {};
  call_driver("cuDevicePrimaryCtxRetain", &primary, 0);
  call_driver("cuCtxPushCurrent_v2", primary);
  for (void*& stream : streams) call_driver("cuStreamCreate", &stream, /*non-blocking*/ 1U);
  std::promise<void> done;
  static std::future_status waited;
  const auto block = +[](void* until) {
    waited =
        static_cast<std::promise<void>*>(until)->get_future().wait_for(std::chrono::seconds(5));
  };
  call_driver("cuLaunchHostFunc", streams[0], block, &done);
  const ContextPtr fresh = open_context("cuda");
  for (const cubelet_array& array : {small, large}) {
    EXPECT_EQ(
        cubelet_encode_array(fresh.get(), &array, &options, bytes, 2 * size, streams[1], &result),
        CUBELET_OK);
    EXPECT_EQ(
        cubelet_decode_array(fresh.get(), bytes, result.encoded_bytes, &array, streams[1], nullptr),
        CUBELET_OK);
  }
  done.set_value();
  call_driver("cuStreamSynchronize", streams[0]);
  EXPECT_EQ(waited, std::future_status::ready);
  for (void* stream : streams) call_driver("cuStreamDestroy_v2", stream);
  call_driver("cuCtxPopCurrent_v2", &primary);
  call_driver("cuDevicePrimaryCtxRelease_v2", 0);
}

TEST_P(GpuArrays, a_thread_without_a_context_is_left_without_one) {
  const cubelet_array array = array_of(put(values_for({40, 50}).bytes), {40, 50});
  std::thread([&] {
    EXPECT_EQ(decode_array(encode_array(array, options_of(CUBELET_REL, 1e-3)), array), CUBELET_OK);
    void* current = &result;
    call_driver("cuCtxGetCurrent", &current);
    EXPECT_EQ(current, nullptr);
  }).join();
}

}  // namespace
}  // namespace api_test
