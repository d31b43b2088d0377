// More than 2^32 values, made and checked on the fly.
#include <sys/resource.h>

#include <atomic>
#include <cstring>

#include "api/store.hpp"

namespace api_test {
namespace {

struct HugeVolume {
  std::map<Corner, Buffer> bricks;
  std::atomic<uint64_t> values_within_bound = 0;
};

HugeVolume& self(void* user) { return *static_cast<HugeVolume*>(user); }

// A triangle wave. Its period does not divide 2^32, so an index cut to 32 bits would show.
int value_at(const Corner& row, uint64_t x) {
  const uint64_t phase = (3 * row[1] + 2 * row[2] + row[3] + x) / 7 % 499;
  return static_cast<int>(phase < 250 ? phase : 499 - phase);
}

int read(void*, const cubelet_box* box, void* values) {
  auto* next = static_cast<uint8_t*>(values);
  for_each_row(*box, [&](const Corner& row) {
    for (uint64_t x = 0; x < box->count[3]; ++x) *next++ = static_cast<uint8_t>(value_at(row, x));
  });
  return 0;
}

int check(void* user, const cubelet_box* box, void* values) {
  const auto* next = static_cast<uint8_t*>(values);
  uint64_t count = 0;
  for_each_row(*box, [&](const Corner& row) {
    for (uint64_t x = 0; x < box->count[3]; ++x) count += std::abs(*next++ - value_at(row, x)) <= 2;
  });
  self(user).values_within_bound += count;
  return 0;
}

int put_brick(void* user, const uint64_t* at, const void* bytes, size_t size) {
  const auto* first = static_cast<const std::byte*>(bytes);
  self(user).bricks[{at[0], at[1], at[2], at[3]}].assign(first, first + size);
  return 0;
}

int find_brick(void* user, const uint64_t* at, cubelet_brick_form* form, size_t* size) {
  *form = CUBELET_BRICK_ENCODED;
  *size = self(user).bricks.at({at[0], at[1], at[2], at[3]}).size();
  return 0;
}

int get_brick(void* user, const uint64_t* at, void* bytes, size_t size) {
  std::memcpy(bytes, self(user).bricks.at({at[0], at[1], at[2], at[3]}).data(), size);
  return 0;
}

class Huge : public OnEachDevice {};
RUN_ON_EACH_DEVICE(Huge);

TEST_P(Huge, more_than_two_to_the_32_values_keep_the_bound_within_a_gibibyte) {
  cubelet_layout layout{CUBELET_UINT8, {1, 1030, 2049, 2051}, {}, {1, 1, 2049, 2051}, 0, 0};
  ASSERT_EQ(cubelet_choose_brick(context, &layout), CUBELET_OK);
  HugeVolume volume;
  cubelet_options options{};
  options.struct_size = sizeof options;
  options.kind = CUBELET_REL;
  options.fast = 1;
  options.value = 0.01;
  const cubelet_encode_io in{&volume, read, put_brick, nullptr, nullptr};
  ASSERT_EQ(cubelet_encode_bricks(context, &layout, &options, &in, nullptr), CUBELET_OK);
  const cubelet_decode_io out{&volume, find_brick, get_brick, check, nullptr, nullptr};
  ASSERT_EQ(cubelet_decode_bricks(context, &layout, nullptr, &out, nullptr), CUBELET_OK);
  EXPECT_EQ(volume.values_within_bound, uint64_t{1030} * 2049 * 2051);

  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  EXPECT_LT(usage.ru_maxrss, 1 << 20) << "KiB";
}

}  // namespace
}  // namespace api_test
