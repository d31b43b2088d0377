// Which device does the work, and what happens when a GPU falls short.
#include <gmock/gmock.h>

#include <future>

#include "api/store.hpp"
#include "pipeline/mock_gpu.hpp"

namespace api_test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

// Enough values for `auto` to want the GPU on one thread, and quick to encode.
Volume large_volume() {
  Volume volume{CUBELET_UINT8, {128, 256, 256}, Buffer(size_t{8} << 20)};
  for (uint64_t i = 0; i < volume.count(); i += 1000003) volume.set_bits(i, 1 + i % 200);
  return volume;
}

class DeviceChoice : public testing::Test {
 protected:
  // Returns the report of encoding.
  static cubelet_report round_trip(const ContextPtr& context, const Volume& volume) {
    const Encoded encoded = encode(context.get(), volume, bound(CUBELET_LOSSLESS));
    EXPECT_EQ(encoded.status, CUBELET_OK) << cubelet_last_message();
    EXPECT_TRUE(decode(context.get(), encoded.bytes).bytes == volume.bytes);
    return encoded.report;
  }

  MockGpu gpu;
  Volume small = wave_volume(CUBELET_FLOAT32, {8, 128, 256});
};

TEST_F(DeviceChoice, auto_keeps_a_small_job_on_the_cpu_and_never_starts_the_gpu) {
  EXPECT_THAT(round_trip(gpu.open("auto", 1), small).device, StartsWith("cpu"));
  EXPECT_EQ(gpu.start_count, 0);
}

TEST_F(DeviceChoice, a_search_for_a_psnr_gives_the_same_bytes_on_either_device) {
  const Volume volume = wave_volume(CUBELET_FLOAT32, {16, 32, 32});
  const cubelet_settings settings = bound(CUBELET_PSNR, 55);
  const Encoded on_gpu = encode(gpu.open("cuda", 1).get(), volume, settings);
  EXPECT_STREQ(on_gpu.report.device, "mock");
  EXPECT_TRUE(on_gpu.bytes == encode(gpu.open("cpu", 1).get(), volume, settings).bytes);
}

TEST_F(DeviceChoice, auto_judges_a_batch_of_small_jobs_by_its_whole_size) {
  const ContextPtr context = gpu.open("auto", 1);
  context->expect_batch(4 * small.count());
  EXPECT_THAT(round_trip(context, small).device, StartsWith("cpu"));
  context->expect_batch(400 * small.count());
  EXPECT_STREQ(round_trip(context, small).device, "mock");
}

TEST_F(DeviceChoice, a_batch_takes_one_coder_for_each_job_of_one_brick) {
  const ContextPtr context = gpu.open("auto", 4);
  context->expect_batch(uint64_t{1} << 30);
  Store store({CUBELET_FLOAT64, {32, 128, 256}, Buffer(size_t{8} << 20)}, {32, 128, 256});
  ASSERT_EQ(store.encode(context.get(), bound(CUBELET_ABS, 1)), CUBELET_OK);
  EXPECT_STREQ(store.report.device, "mock");
  EXPECT_EQ(gpu.coder_count, 1);
}

TEST_F(DeviceChoice, a_batch_goes_whole_to_a_gpu_with_room_and_whole_past_one_without) {
  for (const bool has_room : {true, false}) {
    MockGpu shared;
    shared.free_bytes = has_room ? size_t{3} << 29 : size_t{300} << 20;
    const ContextPtr context = shared.open("auto", 4);
    context->expect_batch(400 * small.count());
    std::vector<std::jthread> jobs;
    for (int i = 0; i < 4; ++i) {
      jobs.emplace_back([&] {
        EXPECT_THAT(encode(context.get(), small, bound(CUBELET_ABS, 1)).report.device,
                    StartsWith(has_room ? "mock" : "cpu"));
      });
    }
    jobs.clear();
    EXPECT_EQ(shared.call_count > 0, has_room);
  }
}

TEST_F(DeviceChoice, auto_starts_the_gpu_once_for_large_jobs) {
  const ContextPtr context = gpu.open("auto", 1);
  for (int i = 0; i < 2; ++i) EXPECT_STREQ(round_trip(context, large_volume()).device, "mock");
  EXPECT_EQ(gpu.start_count, 1);
}

TEST_F(DeviceChoice, auto_can_be_told_which_gpu_to_use) {
  EXPECT_STREQ(round_trip(gpu.open("auto:3", 1), large_volume()).device, "mock");
  EXPECT_EQ(gpu.started_index, 3);
}

TEST_F(DeviceChoice, auto_uses_the_cpu_and_says_why_if_the_gpu_does_not_start) {
  gpu.starts = false;
  const cubelet_report report = round_trip(gpu.open("auto", 1), large_volume());
  EXPECT_THAT(report.device, StartsWith("cpu"));
  EXPECT_THAT(report.note, HasSubstr("the driver is too old"));
}

TEST_F(DeviceChoice, auto_uses_the_cpu_if_the_gpu_cannot_hold_one_brick) {
  gpu.max_allocation_bytes = 1000;
  const cubelet_report report = round_trip(gpu.open("auto", 1), large_volume());
  EXPECT_THAT(report.device, StartsWith("cpu"));
  EXPECT_THAT(report.note, HasSubstr("out of memory"));
}

TEST_F(DeviceChoice, auto_leaves_a_nearly_full_gpu_alone_until_it_has_room) {
  const ContextPtr context = gpu.open("auto", 1);
  gpu.max_allocation_bytes = size_t{300} << 20;
  EXPECT_THAT(round_trip(context, large_volume()).note, HasSubstr("nearly out of memory"));
  EXPECT_EQ(gpu.call_count, 0);
  gpu.max_allocation_bytes = SIZE_MAX;
  EXPECT_STREQ(round_trip(context, large_volume()).device, "mock");
}

TEST_F(DeviceChoice, a_gpu_short_of_memory_takes_smaller_slabs_batches_and_fewer_coders) {
  gpu.max_allocation_bytes = small.bytes.size() / 2;
  gpu.max_batch = 1;
  gpu.max_coders = 2;
  const ContextPtr context = gpu.open("cuda", 4);
  Store store(small, {8, 32, 32});
  ASSERT_EQ(store.encode(context.get(), bound(CUBELET_LOSSLESS)), CUBELET_OK);
  EXPECT_STREQ(store.report.device, "mock");
  EXPECT_THAT(store.report.note, HasSubstr("smaller batches"));
  ASSERT_EQ(store.decode(context.get()), CUBELET_OK);
  EXPECT_TRUE(store.decoded.bytes == small.bytes);
}

TEST_F(DeviceChoice, the_cpu_takes_over_midway_and_both_are_named) {
  const ContextPtr context = gpu.open("auto", 1, 1 << 20);
  Store store(large_volume(), {128, 128, 128});
  gpu.max_batch = 1;
  store.hook = [&](std::string_view callback) {
    if (callback == "put_brick") gpu.max_batch = 0;
    return 0;
  };
  ASSERT_EQ(store.encode(context.get(), bound(CUBELET_LOSSLESS)), CUBELET_OK);
  EXPECT_THAT(store.report.device, StartsWith("mock and cpu"));
  EXPECT_THAT(store.report.note, HasSubstr("the CPU took over"));
  ASSERT_EQ(store.decode(context.get()), CUBELET_OK);
  EXPECT_TRUE(store.decoded.bytes == store.original.bytes);
}

TEST_F(DeviceChoice, a_gpu_that_was_asked_for_is_never_replaced_by_the_cpu) {
  gpu.max_batch = 0;
  EXPECT_EQ(encode(gpu.open("cuda", 2).get(), small, bound(CUBELET_ABS, 1)).status,
            CUBELET_OUT_OF_MEMORY);
  gpu.starts = false;
  EXPECT_EQ(encode(gpu.open("cuda", 2).get(), small, bound(CUBELET_ABS, 1)).status,
            CUBELET_NO_DEVICE);
}

TEST_F(DeviceChoice, values_on_the_gpu_are_coded_in_place) {
  gpu.own_addresses = {small.bytes.data()};
  gpu.max_allocation_bytes = 0;
  const ContextPtr context = gpu.open("auto", 2, 1 << 20);
  const Volume original = small;
  const Encoded encoded = encode(context.get(), small, bound(CUBELET_REL, 1e-3));
  EXPECT_STREQ(encoded.report.device, "mock");
  ASSERT_EQ(cubelet_decode(context.get(), encoded.bytes.data(), encoded.bytes.size(),
                           small.bytes.data(), small.bytes.size(), nullptr),
            CUBELET_OK);
  EXPECT_TRUE(keeps_promises(original, small, bound(CUBELET_REL, 1e-3), 1));
}

// Too large for the host's memory to keep, and with sentinels, which take a second look.
class KeptValues : public DeviceChoice {
 protected:
  static constexpr uint64_t kHostBytes = 8 << 20;

  KeptValues() {
    for (uint64_t i = 0; i < 500; ++i) store.original.set_bits(i, std::bit_cast<uint32_t>(-9999.F));
  }

  // Returns how many times the values were read.
  double encode_as_the_cpu_does(const ContextPtr& context) {
    const cubelet_settings settings = bound(CUBELET_REL, 1e-3);
    EXPECT_EQ(store.encode(context.get(), settings), CUBELET_OK);
    EXPECT_STREQ(store.report.device, "mock");
    Store on_cpu(store.original, {32, 64, 64});
    EXPECT_EQ(on_cpu.encode(gpu.open("cpu", 1, kHostBytes).get(), settings), CUBELET_OK);
    EXPECT_TRUE(store.bricks == on_cpu.bricks);
    return static_cast<double>(store.values_read) / static_cast<double>(store.original.count());
  }

  Store store{wave_volume(CUBELET_FLOAT32, {64, 256, 256}), {32, 64, 64}};
};

TEST_F(KeptValues, are_read_once_if_they_fit_in_a_quarter_of_the_gpus_memory) {
  const ContextPtr context = gpu.open("cuda", 2, kHostBytes);
  round_trip(context, small);
  EXPECT_LT(encode_as_the_cpu_does(context), 1.1);
  gpu.free_bytes = 4 * store.original.bytes.size() - 1;
  EXPECT_GE(encode_as_the_cpu_does(context), 3);
}

TEST_F(KeptValues, go_straight_to_a_gpu_that_has_started_though_the_host_has_room) {
  const ContextPtr context = gpu.open("cuda", 1);
  round_trip(context, small);
  const int copies_before = gpu.copy_count;
  int copies_by_last_read = 0;
  store.hook = [&](std::string_view callback) {
    if (callback == "read") copies_by_last_read = gpu.copy_count - copies_before;
    return 0;
  };
  ASSERT_EQ(store.encode(context.get(), bound(CUBELET_REL, 1e-3)), CUBELET_OK);
  EXPECT_GT(copies_by_last_read, 0);
}

TEST_F(KeptValues, stay_on_the_host_if_the_gpu_has_no_coder_to_give) {
  const ContextPtr context = gpu.open("auto", 1);
  context->expect_batch(uint64_t{1} << 40);
  context->context().started_gpu(0);
  gpu.max_coders = 0;
  ASSERT_EQ(store.encode(context.get(), bound(CUBELET_REL, 1e-3)), CUBELET_OK);
  EXPECT_THAT(store.report.device, StartsWith("cpu"));
}

TEST_F(KeptValues, include_those_that_were_read_while_the_gpu_started) {
  std::promise<void> has_read;
  std::once_flag once;
  gpu.while_starting = [&] { has_read.get_future().wait(); };
  const ContextPtr context = gpu.open("cuda", 1, kHostBytes);
  store.hook = [&](std::string_view) {
    std::call_once(once, [&] {
      has_read.set_value();
      round_trip(context, small);
    });
    return 0;
  };
  EXPECT_EQ(encode_as_the_cpu_does(context), 1 + 1.0 / 8);  // the first of eight pieces, twice
}

TEST_F(DeviceChoice, an_array_on_the_gpu_takes_one_call_each_way_on_the_callers_stream) {
  const ContextPtr context = gpu.open("auto", 4, 1 << 20);
  Buffer bytes(2 * small.bytes.size());
  Buffer back(small.bytes.size());
  gpu.own_addresses = {small.bytes.data(), bytes.data(), back.data()};
  gpu.max_allocation_bytes = 0;
  int streams[2] = {};
  for (const cubelet::Dims& shape : {cubelet::Dims{8, 128, 256}, {2, 32, 64, 64}, {1 << 18}}) {
    gpu.call_count = 0;
    const cubelet::EncodeReport report =
        context->encode_into({small.bytes.data(), cubelet::Type::kF32, shape},
                             {{}, cubelet::Speed::kFast}, bytes, streams);
    EXPECT_EQ(gpu.call_count, 1);
    EXPECT_EQ(gpu.last_stream, streams);
    std::ranges::fill(back, std::byte{});
    context->decode(context->open({bytes.data(), report.encoded_bytes}, streams + 1),
                    {back.data(), cubelet::Type::kF32, shape}, streams + 1);
    EXPECT_EQ(gpu.call_count, 2);
    EXPECT_EQ(gpu.last_stream, streams + 1);
    EXPECT_TRUE(back == small.bytes);
  }
}

TEST_F(DeviceChoice, the_trials_of_a_series_axes_take_one_call_and_end_as_on_the_cpu) {
  Volume series = wave_volume(CUBELET_FLOAT32, {120, 48, 64});
  const auto encoded = [&](const char* device) {
    Buffer bytes(series.bytes.size());
    const ContextPtr context = gpu.open(device, 4);
    // While a GPU is starting, the CPU makes the trials.
    if (device != std::string("cpu")) std::ignore = context->allocate_on_gpu(1);
    bytes.resize(context
                     ->encode_into({series.bytes.data(), cubelet::Type::kF32, {10, 12, 48, 64}},
                                   {{cubelet::BoundKind::kAbs, 0.01}}, bytes, {})
                     .encoded_bytes);
    return bytes;
  };
  const Buffer on_cpu = encoded("cpu");
  EXPECT_TRUE(encoded("cuda") == on_cpu);
  EXPECT_EQ(gpu.call_count, 2);  // and one for the array itself
}

TEST_F(DeviceChoice, a_probe_that_finds_a_sentinel_stops_the_gpu_before_a_wasted_encoding) {
  for (const bool has_sentinel : {false, true}) {
    for (uint64_t i = 0; has_sentinel && i < small.count() / 8; ++i) small.set_number(i, -9999);
    gpu.own_addresses.clear();
    const cubelet_settings settings = bound(CUBELET_ABS, 0.1);
    const Buffer wanted = encode(gpu.open("cpu", 2).get(), small, settings).bytes;
    gpu.own_addresses = {small.bytes.data()};
    gpu.call_count = gpu.scan_count = gpu.encoded_count = 0;
    EXPECT_TRUE(encode(gpu.open("auto", 2).get(), small, settings).bytes == wanted);
    EXPECT_EQ(gpu.call_count - gpu.scan_count, has_sentinel ? 3 : 2);  // one tries the axes
    EXPECT_EQ(gpu.encoded_count, 1);
  }
}

TEST(Backend, lends_its_oldest_idle_coder_whichever_came_back_last) {
  cubelet::pipeline::Backend backend(cubelet::cpu::open_device(), 0);
  auto first = backend.borrow_coder();
  auto second = backend.borrow_coder();
  const cubelet::Coder* const oldest = first.get();
  first.reset();
  second.reset();
  EXPECT_EQ(backend.borrow_coder().get(), oldest);
}

TEST_F(DeviceChoice, bricks_that_a_gpu_leaves_to_the_cpu_are_reported_so) {
  const ContextPtr context = gpu.open("cuda", 1);
  const Buffer bytes = encode(context.get(), small, bound(CUBELET_ABS, 1)).bytes;
  gpu.decodes_on_cpu = true;
  const cubelet::CodecReport report = context->decode(
      context->open(bytes),
      {small.bytes.data(), cubelet::Type::kF32, {small.shape.begin(), small.shape.end()}});
  EXPECT_THAT(report.device, StartsWith("cpu"));
  EXPECT_THAT(report.note, HasSubstr("version 1"));
}

TEST_F(DeviceChoice, the_cpu_can_stand_in_for_values_on_a_full_gpu) {
  const Buffer expected = encode(open_context("cpu").get(), small, bound(CUBELET_REL, 1e-3)).bytes;
  gpu.own_addresses = {small.bytes.data()};
  gpu.max_batch = 0;
  const ContextPtr context = gpu.open("auto", 2);
  EXPECT_TRUE(encode(context.get(), small, bound(CUBELET_REL, 1e-3)).bytes == expected);
  ASSERT_EQ(cubelet_decode(context.get(), expected.data(), expected.size(), small.bytes.data(),
                           small.bytes.size(), nullptr),
            CUBELET_OK);
  EXPECT_TRUE(small.bytes == decode(context.get(), expected).bytes);
}

TEST_F(DeviceChoice, a_cpu_context_refuses_gpu_memory) {
  gpu.own_addresses = {small.bytes.data()};
  EXPECT_EQ(encode(gpu.open("cpu", 1).get(), small, bound(CUBELET_ABS, 1)).status,
            CUBELET_INVALID_ARGUMENT);
}

TEST_F(DeviceChoice, a_gpu_gets_sixteen_coders_at_most) {
  Store store(small, {8, 8, 32});
  ASSERT_EQ(store.encode(gpu.open("cuda", 40).get(), bound(CUBELET_ABS, 1)), CUBELET_OK);
  EXPECT_LE(gpu.coder_count, 16);
}

TEST_F(DeviceChoice, an_unknown_or_absent_device_is_refused) {
  cubelet_context* context = nullptr;
  for (const char* name : {"gpu", "cuda:", "cuda:-1", "cuda:1x", ""}) {
    EXPECT_EQ(cubelet_open(name, 0, 0, &context), CUBELET_INVALID_ARGUMENT) << name;
  }
  const std::string one_too_many = "cuda:" + std::to_string(cubelet_gpu_count());
  EXPECT_EQ(cubelet_open(one_too_many.c_str(), 0, 0, &context), CUBELET_NO_DEVICE);
  EXPECT_EQ(context, nullptr);
}

}  // namespace
}  // namespace api_test
