// cubelet_encode_bricks and cubelet_decode_bricks: what the callbacks see.
#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "api/store.hpp"
#include "pipeline/mock_gpu.hpp"

namespace api_test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const cubelet_settings kLossless = bound(CUBELET_LOSSLESS);

// Each test runs on the CPU, and on a mock that takes the path of a GPU.
class Bricks : public testing::TestWithParam<std::string> {
 protected:
  ContextPtr open(int threads, uint64_t memory_bytes = 0) {
    return gpu_.open(GetParam() == "cpu" ? "cpu" : "cuda", threads, memory_bytes);
  }

  // What `store` should decode to, if the values at some places read as `bits`.
  [[nodiscard]] Buffer expected(const std::function<bool(uint64_t, uint64_t, uint64_t)>& replaced,
                                uint64_t bits) const {
    Volume volume = store.original;
    for (uint64_t i = 0; i < volume.count(); ++i) {
      const uint64_t row = i / volume.shape[2];
      if (replaced(row / volume.shape[1], row % volume.shape[1], i % volume.shape[2])) {
        volume.set_bits(i, bits);
      }
    }
    return volume.bytes;
  }

 private:
  MockGpu gpu_;

 protected:
  ContextPtr context = open(3);
  Store store{wave_volume(CUBELET_INT16, {20, 30, 40}), {16, 16, 16}};
};
INSTANTIATE_TEST_SUITE_P(Device, Bricks, testing::Values("cpu", "mock_gpu"),
                         [](const auto& device) { return device.param; });

TEST_P(Bricks, any_layout_and_region_is_written_exactly_once) {
  std::mt19937 random(7);
  const auto up_to = [&](uint64_t most) { return 1 + random() % most; };
  for (int round = 0; round < 60; ++round) {
    const uint64_t stack = up_to(3);
    Store any(wave_volume(CUBELET_UINT16, {stack * up_to(20), up_to(30), up_to(40)}),
              {3 + up_to(12), 3 + up_to(12), 3 + up_to(20)}, stack);
    cubelet_box region{};
    for (int axis = 0; axis < 4; ++axis) {
      any.layout.granule[axis] = round % 3 == 0 ? 1 : up_to(12);
      region.start[axis] = up_to(any.layout.shape[axis]) - 1;
      region.count[axis] = up_to(any.layout.shape[axis] - region.start[axis]);
    }
    const ContextPtr some = open(static_cast<int>(up_to(4)), uint64_t{1} << (8 + up_to(22)));
    ASSERT_EQ(any.encode(some.get(), bound(CUBELET_REL, 1e-9)), CUBELET_OK) << round;
    ASSERT_EQ(any.decode(some.get(), &region), CUBELET_OK) << round;

    std::vector<int> writes(any.original.count());
    const auto add = [&](const cubelet_box& box, int amount) {
      for_each_row(box, [&](const Corner& at) {
        const uint64_t* shape = any.layout.shape;
        const uint64_t first = ((at[0] * shape[1] + at[1]) * shape[2] + at[2]) * shape[3] + at[3];
        for (uint64_t i = first; i < first + box.count[3]; ++i) {
          writes[i] += amount;
          ASSERT_EQ(any.decoded.bits(i), any.original.bits(i)) << round;
        }
      });
    };
    for (const cubelet_box& box : any.boxes) add(box, 1);
    add(region, -1);
    EXPECT_THAT(writes, testing::Each(0)) << round;
  }
}

TEST_P(Bricks, threads_change_neither_the_bytes_nor_their_order) {
  Store large(wave_volume(CUBELET_FLOAT32, {48, 64, 64}), {16, 16, 32});
  ASSERT_EQ(large.encode(open(1).get(), bound(CUBELET_PSNR, 50)), CUBELET_OK);
  const auto bricks = large.bricks;
  const auto order = large.corners;
  ASSERT_EQ(large.encode(open(7).get(), bound(CUBELET_PSNR, 50)), CUBELET_OK);
  EXPECT_EQ(large.corners, order);
  EXPECT_TRUE(large.bricks == bricks);
}

TEST_P(Bricks, slabs_in_flight_keep_their_order) {
  // Each volume of the stack is a slab of its own on the CPU.
  Store stack({CUBELET_UINT8, {6 * 64, 128, 128}, Buffer(6 << 20)}, {64, 64, 64}, 6);
  for (uint64_t i = 0; i < stack.original.count(); i += 100003) stack.original.set_bits(i, i);
  const ContextPtr many = open(6);
  ASSERT_EQ(stack.encode(many.get(), kLossless), CUBELET_OK);
  EXPECT_EQ(stack.corners.size(), 24U);
  EXPECT_TRUE(std::is_sorted(stack.corners.begin(), stack.corners.end()));
  ASSERT_EQ(stack.decode(many.get()), CUBELET_OK);
  EXPECT_TRUE(stack.decoded.bytes == stack.original.bytes);
}

TEST_P(Bricks, frames_make_a_series_smaller) {
  Volume series = wave_volume(CUBELET_FLOAT32, {6 * 16, 32, 32});
  for (uint64_t i = 0; i < series.count(); ++i)
    series.set_bits(i, series.bits(i % (series.count() / 6)));
  Store stack(series, {16, 32, 32}, 6);
  ASSERT_EQ(stack.encode(context.get(), bound(CUBELET_ABS, 0.01)), CUBELET_OK);
  const uint64_t apart = stack.report.encoded_bytes;
  stack.layout.brick[0] = 0;
  ASSERT_EQ(cubelet_choose_brick(context.get(), &stack.layout), CUBELET_OK);
  EXPECT_EQ(stack.layout.brick[0], 6U);
  ASSERT_EQ(stack.encode(context.get(), bound(CUBELET_ABS, 0.01)), CUBELET_OK);
  EXPECT_LT(stack.report.encoded_bytes, apart / 2);
  ASSERT_EQ(stack.decode(context.get()), CUBELET_OK);
  EXPECT_TRUE(keeps_promises(series, stack.decoded, bound(CUBELET_ABS, 0.01), 0.01));
}

TEST_P(Bricks, a_volume_that_fits_is_read_once_whatever_the_bound) {
  Store floats(wave_volume(CUBELET_FLOAT32, {40, 100, 100}), {32, 32, 32});
  for (const auto& settings : {bound(CUBELET_REL, 0.01), bound(CUBELET_PSNR, 40)}) {
    ASSERT_EQ(floats.encode(context.get(), settings), CUBELET_OK);
    // One sample shows whether the values would be smaller if they were exact.
    EXPECT_LT(floats.values_read - floats.original.count(), floats.original.count() / 8);
  }
}

TEST_P(Bricks, a_region_fetches_only_the_bricks_that_it_touches) {
  ASSERT_EQ(store.encode(context.get(), kLossless), CUBELET_OK);
  const cubelet_box region{{0, 17, 3, 15}, {1, 2, 4, 2}};
  ASSERT_EQ(store.decode(context.get(), &region), CUBELET_OK);
  EXPECT_THAT(store.corners,
              testing::UnorderedElementsAre(Corner{0, 16, 0, 0}, Corner{0, 16, 0, 16}));
  const cubelet_box outside{{0, 17, 3, 15}, {1, 4, 4, 2}};
  EXPECT_EQ(store.decode(context.get(), &outside), CUBELET_INVALID_ARGUMENT);
}

TEST_P(Bricks, an_unwritten_brick_is_not_read_and_comes_back_as_padding) {
  store.unwritten = {{0, 0, 16, 16}};
  store.layout.pad_bits = 0x1234;
  ASSERT_EQ(store.encode(context.get(), bound(CUBELET_REL, 1e-9)), CUBELET_OK);
  EXPECT_EQ(store.values_read, store.original.count() - uint64_t{16} * 14 * 16);
  ASSERT_EQ(store.decode(context.get()), CUBELET_OK);
  const auto inside = [](auto z, auto y, auto x) { return z < 16 && y >= 16 && x / 16 == 1; };
  EXPECT_TRUE(store.decoded.bytes == expected(inside, 0x1234));
}

TEST_P(Bricks, a_volume_that_was_extended_or_shrunk_decodes) {
  store.layout.pad_bits = 0x0102;
  store.layout.big_endian = 1;
  ASSERT_EQ(store.encode(context.get(), kLossless), CUBELET_OK);
  for (const uint64_t depth : {18, 25}) {
    store.layout.shape[1] = depth;
    ASSERT_EQ(store.decode(context.get()), CUBELET_OK) << cubelet_last_message();
    for (uint64_t i = 0; i < store.decoded.count(); ++i) {
      ASSERT_EQ(store.decoded.bits(i),
                i < store.original.count() ? store.original.bits(i) : 0x0102);
    }
  }
}

TEST_P(Bricks, plain_and_shapeless_bricks_are_read_in_the_layouts_byte_order) {
  store.layout.big_endian = 1;
  ASSERT_EQ(store.encode(context.get(), kLossless), CUBELET_OK);
  Buffer& plain = store.bricks.at({0, 16, 16, 32});
  plain = cubelet::cpu::decode_chunk(plain);
  store.plain = {{0, 16, 16, 32}};
  Buffer& shapeless = store.bricks.at({0, 0, 16, 0});
  shapeless = cubelet::store_shapeless(cubelet::cpu::decode_chunk(shapeless), 2);
  ASSERT_EQ(store.decode(context.get()), CUBELET_OK) << cubelet_last_message();
  EXPECT_TRUE(store.decoded.bytes == store.original.bytes);
}

TEST_P(Bricks, a_brick_of_another_type_size_or_byte_order_is_damage) {
  ASSERT_EQ(store.encode(context.get(), kLossless), CUBELET_OK);
  const cubelet_layout sound = store.layout;
  store.layout.type = CUBELET_UINT16;
  EXPECT_EQ(store.decode(context.get()), CUBELET_DAMAGED);
  store.layout = sound;
  store.layout.brick[1] = 32;
  EXPECT_EQ(store.decode(context.get()), CUBELET_DAMAGED);
  store.layout = sound;
  store.layout.big_endian = 1;
  EXPECT_EQ(store.decode(context.get()), CUBELET_DAMAGED);
}

TEST_P(Bricks, damage_names_its_region_and_salvage_recovers_the_rest) {
  ASSERT_EQ(store.encode(context.get(), kLossless), CUBELET_OK);
  store.bricks.at({0, 16, 0, 32})[20] ^= std::byte{4};
  EXPECT_EQ(store.decode(context.get()), CUBELET_DAMAGED);
  EXPECT_THAT(cubelet_last_message(), HasSubstr("16:20,0:16,32:40"));
  store.salvage = true;
  ASSERT_EQ(store.decode(context.get()), CUBELET_OK);
  EXPECT_THAT(store.damaged, ElementsAre(Corner{0, 16, 0, 32}));
  const auto inside = [](auto z, auto y, auto x) { return z >= 16 && y < 16 && x >= 32; };
  EXPECT_TRUE(store.decoded.bytes == expected(inside, 0));
}

TEST_P(Bricks, any_callback_can_stop_the_work_and_the_context_goes_on) {
  std::string stopper;
  store.hook = [&](std::string_view callback) { return callback == stopper ? 1 : 0; };
  for (const char* name : {"read", "put_brick", "progress", "find_brick", "get_brick", "write"}) {
    stopper = name;
    cubelet_status status = store.encode(context.get(), kLossless);
    if (status == CUBELET_OK) status = store.decode(context.get());
    EXPECT_EQ(status, CUBELET_STOPPED);
    EXPECT_THAT(cubelet_last_message(), HasSubstr(name));
  }
  EXPECT_TRUE(round_trips(context.get(), store.original, kLossless));
}

TEST_P(Bricks, progress_rises_to_one_over_all_passes) {
  ASSERT_EQ(store.encode(context.get(), bound(CUBELET_PSNR, 40)), CUBELET_OK);
  EXPECT_TRUE(std::is_sorted(store.progress.begin(), store.progress.end()));
  EXPECT_LT(store.progress.front(), 0.5);
  EXPECT_EQ(store.progress.back(), 1);
}

TEST_P(Bricks, a_callback_may_use_the_same_context) {
  store.hook = [&](std::string_view callback) {
    return callback != "read" || round_trips(context.get(), store.original, kLossless) ? 0 : 1;
  };
  EXPECT_EQ(store.encode(context.get(), kLossless), CUBELET_OK);
}

TEST_P(Bricks, a_brick_past_the_limits_is_refused) {
  for (const Extent& brick : {Extent{0, 8, 8}, Extent{512, 512, 257}, Extent{1, 1, 1 << 22}}) {
    std::copy(brick.begin(), brick.end(), store.layout.brick + 1);
    EXPECT_EQ(store.encode(context.get(), kLossless), CUBELET_INVALID_ARGUMENT);
    EXPECT_THAT(cubelet_last_message(), HasSubstr("brick"));
  }
}

}  // namespace
}  // namespace api_test
