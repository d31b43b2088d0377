// Parts of an array whose bytes and values lie on a GPU.
#include <gmock/gmock.h>

#include "pipeline/mock_gpu.hpp"

namespace api_test {
namespace {

class PartsOnAGpu : public testing::Test {
 protected:
  // Leaves the report in `result`.
  Buffer decode_region(cubelet_region region, bool bytes_on_gpu, bool values_on_gpu,
                       cubelet_status expected = CUBELET_OK) {
    region.struct_size = sizeof region;
    cubelet_array array{};
    array.struct_size = sizeof array;
    gpu.own_addresses.clear();
    EXPECT_EQ(cubelet_describe_region(context.get(), bytes.data(), bytes.size(), &region, nullptr,
                                      &array),
              CUBELET_OK);
    Buffer values(array.shape[0] * array.shape[1] * array.shape[2] * sizeof(float));
    array.data = values.data();
    if (bytes_on_gpu) gpu.own_addresses.push_back(bytes.data());
    if (values_on_gpu) gpu.own_addresses.push_back(values.data());
    result.struct_size = sizeof result;
    EXPECT_EQ(cubelet_decode_region(context.get(), bytes.data(), bytes.size(), &region, &array,
                                    &stream, &result),
              expected)
        << cubelet_last_message();
    return values;
  }

  static cubelet_region region_of(Extent start, Extent count, Extent step, int coarse = 0) {
    cubelet_region region{};
    std::ranges::copy(start, region.start);
    std::ranges::copy(count, region.count);
    std::ranges::copy(step, region.step);
    region.coarse = coarse;
    return region;
  }

  MockGpu gpu;
  // So little memory makes several bricks.
  ContextPtr context = gpu.open("auto", 2, 1 << 21);
  Buffer bytes =
      encode(context.get(), wave_volume(CUBELET_FLOAT32, {70, 80, 90}), bound(CUBELET_ABS, 1))
          .bytes;
  cubelet_result result{};
  int stream = 0;
};

TEST_F(PartsOnAGpu, are_those_of_the_host_wherever_each_side_lies) {
  for (const cubelet_region& region :
       {region_of({30, 5, 60}, {9, 70, 20}, {}), region_of({1, 2, 3}, {}, {9, 33, 4}),
        region_of({3, 0, 0}, {}, {}, 8)}) {
    const Buffer expected = decode_region(region, false, false);
    EXPECT_TRUE(decode_region(region, true, false) == expected);
    EXPECT_TRUE(decode_region(region, false, true) == expected);
    EXPECT_TRUE(decode_region(region, true, true) == expected);
  }
}

TEST_F(PartsOnAGpu, a_region_is_decoded_there_in_one_call_on_the_callers_stream) {
  decode_region(region_of({30, 5, 60}, {9, 70, 20}, {}), true, true);
  EXPECT_STREQ(result.device, "mock");
  EXPECT_EQ(gpu.call_count, 1);
  EXPECT_EQ(gpu.last_stream, &stream);
}

TEST_F(PartsOnAGpu, damage_is_named) {
  bytes.end()[-20] ^= std::byte{1};
  decode_region(region_of({69, 79, 89}, {}, {}), true, true, CUBELET_DAMAGED);
  EXPECT_THAT(cubelet_last_message(), testing::HasSubstr("checksum"));
}

TEST_F(PartsOnAGpu, the_index_of_a_whole_array_is_fetched_once) {
  Buffer values(size_t{70} * 80 * 90 * sizeof(float));
  gpu.own_addresses = {bytes.data(), values.data()};
  ASSERT_EQ(cubelet_decode(context.get(), bytes.data(), bytes.size(), values.data(), values.size(),
                           nullptr),
            CUBELET_OK);
  EXPECT_EQ(gpu.copy_count, 1);
}

}  // namespace
}  // namespace api_test
