// The profile of an array, against a plain walk over its values.
#include "guards/profiler.hpp"

#include <gmock/gmock.h>

#include <cstring>
#include <numeric>
#include <random>

#include "base/number.hpp"
#include "guards/range_bound.hpp"

namespace cubelet::pipeline {
namespace {

// Any bits at all, so that the floats include NaN, the infinities and both zeros.
struct RandomArray {
  RandomArray(Type value_type, std::mt19937_64& random) : type(value_type) {
    for (size_t rank = 1 + random() % 4; rank > 0; --rank) shape.push_back(1 + random() % 6);
    shape[random() % shape.size()] = random() % 2 == 0 ? 70 : 1030;
    bytes.resize(product(shape, size_of(type)));
    for (std::byte& byte : bytes) byte = std::byte(random());
  }

  [[nodiscard]] uint64_t bits(uint64_t index) const {
    uint64_t word = 0;
    std::memcpy(&word, &bytes[index * size_of(type)], size_of(type));
    return word;
  }

  // In two slabs, the later one first.
  void show(Profiler& profile, size_t axis) {
    const Strided all = Strided::dense(bytes.data(), shape, size_of(type));
    Slab first = Slab::whole(shape);
    Slab second = first;
    second.start[axis] = first.count[axis] /= 2;
    second.count[axis] -= second.start[axis];
    profile.add(second, {all.data + second.start[axis] * all.pitch_bytes[axis], all.pitch_bytes});
    profile.add(first, all);
  }

  Type type;
  Dims shape;
  std::vector<std::byte> bytes;
};

void expect_levels(const RandomArray& array, const MissingValues& missing, const Profiler& profile,
                   size_t axis) {
  const Type type = array.type;
  const Fills fills = fills_of(missing, type);
  const uint64_t pitch = Strided::dense(nullptr, array.shape, 1).pitch_bytes[axis];
  std::vector<KeyInterval> expected(array.shape[axis]);
  std::vector<uint64_t> counts(expected.size());
  for (uint64_t i = 0; i < product(array.shape); ++i) {
    const uint64_t bits = array.bits(i);
    const uint64_t key = key_of(type, bits);
    const auto is_fill = [&](uint64_t fill) {
      return is_finite(type, fill) && number_of(type, fill) == number_of(type, bits);
    };
    if (!is_finite(type, bits) || std::ranges::any_of(missing.fills, is_fill) ||
        key < fills.valid_lowest_key || key > fills.valid_highest_key) {
      continue;
    }
    expected[i / pitch % expected.size()].add({key, key});
    ++counts[i / pitch % expected.size()];
  }
  const std::vector<Level> levels = profile.profile().levels.at(axis);
  ASSERT_EQ(levels.size(), expected.size());
  for (size_t i = 0; i < levels.size(); ++i) {
    if (axis == profile.terms().level_axes[0]) {
      ASSERT_EQ(levels[i].present_count, counts[i]);
    }
    if (expected[i].empty()) continue;
    ASSERT_EQ(key_of(type, levels[i].range.lowest), expected[i].lowest);
    ASSERT_EQ(key_of(type, levels[i].range.highest), expected[i].highest);
  }
}

TEST(Profiler, finds_the_range_of_each_index_for_every_type_and_rank) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 44; ++round) {
    SCOPED_TRACE(round);
    RandomArray array(static_cast<Type>(round % 11), random);
    MissingValues missing;
    for (uint64_t i = random() % 9; i > 0; --i) missing.fills.push_back(array.bits(i));
    if (round % 3 == 0) {
      const uint64_t eighth = uint64_t{1} << (8 * size_of(array.type) - 3);
      missing.valid = {bits_of_key(array.type, eighth), bits_of_key(array.type, 6 * eighth)};
    }
    std::vector<size_t> axes(array.shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::shuffle(axes.begin(), axes.end(), random);
    Profiler profile(array.type, array.shape, {missing, axes, /*counts_levels=*/true});
    array.show(profile, axes.back());
    for (const size_t axis : axes) expect_levels(array, missing, profile, axis);
  }
}

std::vector<int16_t> sentinels_among(std::vector<int16_t> values, uint64_t slab_length) {
  Profiler profile(Type::kI16, {values.size()}, {});
  for (uint64_t start = 0; start < values.size(); start += slab_length) {
    const Dims count{std::min(slab_length, values.size() - start)};
    profile.add({{start}, count},
                Strided::dense(reinterpret_cast<std::byte*>(&values[start]), count, 2));
  }
  const std::vector<uint64_t> bits = profile.profile().sentinels;
  return {bits.begin(), bits.end()};
}

TEST(Profiler, finds_the_same_sentinels_in_any_order_and_any_slabs) {
  using Values = std::vector<int16_t>;
  // Each is added to the values from 0 to 100.
  const std::vector<std::pair<Values, Values>> cases = {
      {{201, 201}, {201}},
      {{200, 200}, {}},
      {{9999}, {}},
      {{-999, -999, -9999}, {-9999, -999}},
      {{-999, -9999, -9999}, {-9999}},
      {{-500, -500, 600, 600, 601}, {-500, 600, 601}},
      {{900, 900, 901, 902, 903, 904, 905, 906, 907, 908}, {}}};
  std::mt19937_64 random(2);
  for (const auto& [added, expected] : cases) {
    Values values(101);
    std::iota(values.begin(), values.end(), 0);
    values.insert(values.end(), added.begin(), added.end());
    for (int round = 0; round < 30; ++round) {
      std::shuffle(values.begin(), values.end(), random);
      ASSERT_EQ(sentinels_among(values, 1 + random() % 120), expected) << added[0];
    }
  }
}

TEST(Profiler, takes_the_gaps_between_a_few_classes_for_data) {
  EXPECT_THAT(sentinels_among({0, 0, 255, 255}, 4), testing::IsEmpty());
  EXPECT_THAT(sentinels_among({1, 1, 2, 2, 4, 4, 16, 16}, 4), testing::IsEmpty());
  EXPECT_THAT(sentinels_among({0, 0, 1, 1, 255, 255}, 4), testing::ElementsAre(255));
}

TEST(Profiler, refuses_the_findings_of_a_larger_array) {
  std::vector<float> values(8, 1);
  for (const ProfileTerms& terms : {ProfileTerms{}, ProfileTerms{{}, {0}, true}}) {
    Profiler larger(Type::kF32, {values.size()}, terms);
    larger.add(Slab::whole({values.size()}),
               {reinterpret_cast<std::byte*>(values.data()), {sizeof(float)}});
    EXPECT_THROW(Profiler(Type::kF32, {4}, terms).add_findings(larger.findings()), Error);
  }
}

}  // namespace
}  // namespace cubelet::pipeline
