// What keeps the bound, and saves time, when other programs read and write chunks.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "base/number.hpp"
#include "cpu/cpu_device.hpp"
#include "formats/chunk/chunk_encoder.hpp"
#include "formats/chunk/lattice.hpp"
#include "formats/hdf5_filter/chunk_cache.hpp"
#include "guards/range_bound.hpp"

namespace cubelet {
namespace {

void expect_sound_rounding(Type type, Bound bound, std::mt19937_64& random) {
  const int width = 8 * size_of(type);
  const auto any_bits = [&] {
    return random() >> (64 - width) >> (random() % 2 * (random() % width));
  };
  const uint64_t fill = Lattice(type, bound, {}).round(any_bits());
  const Lattice lattice(type, bound, {fill});
  for (int i = 0; i < 300; ++i) {
    const uint64_t bits = any_bits();
    const uint64_t point = lattice.round(bits);
    ASSERT_TRUE(lattice.holds(point));
    ASSERT_EQ(point == fill, bits == fill);
    if (point == bits) continue;
    ASSERT_TRUE(is_finite(type, bits) && is_finite(type, point));
    const long double value = number_of(type, bits);
    const long double scale = bound.kind == BoundKind::kAbs ? 1 : std::abs(value);
    ASSERT_LE(std::abs(number_of(type, point) - value), bound.value * scale);
    ASSERT_GE(number_of(type, point) * value, 0);
  }
}

TEST(Lattice, rounding_keeps_the_bound_the_sign_and_the_fill_and_is_done_once) {
  std::mt19937_64 random(5);
  for (int number = 0; number < kTypeCount; ++number) {
    SCOPED_TRACE(number);
    for (const double size : {5e-324, 1e-44, 1e-7, 0.01, 0.5, 0.99, 1.0, 7.5, 4e4, 1e19, 1.7e308}) {
      SCOPED_TRACE(size);
      expect_sound_rounding(static_cast<Type>(number), {BoundKind::kAbs, size}, random);
      if (size >= 1) continue;
      expect_sound_rounding(static_cast<Type>(number), {BoundKind::kPointwise, size}, random);
    }
  }
}

TEST(ChunkEncoder, old_values_lose_nothing_more_even_if_they_are_forgotten) {
  ChunkFormat format(Type::kF32, {8, 20, 20});
  format.bound = {BoundKind::kAbs, 0.1};
  std::vector<float> values(product(format.lengths));
  for (size_t i = 0; i < values.size(); ++i) values[i] = 5 + std::sin(0.1F * static_cast<float>(i));
  for (const uint64_t budget_bytes : {0, 1 << 20}) {
    ReadHistory history(budget_bytes);
    const Bytes brick = encode_chunk(format, std::as_bytes(std::span(values)), history, {});
    Bytes chunk = cpu::decode_chunk(brick);
    history.note_decoded(format, chunk, brick);
    const size_t half = chunk.size() / 2;
    std::memcpy(chunk.data(), &values[7], half);
    const Bytes again = cpu::decode_chunk(encode_chunk(format, chunk, history, {}));
    EXPECT_TRUE(std::ranges::equal(ByteSpan(again).subspan(half), ByteSpan(chunk).subspan(half)));
  }
}

// How many of the bricks from `first` to `end`, of 1 MiB each, have to be decoded.
int misses(h5::ChunkCache& cache, uint64_t first, uint64_t end) {
  static const auto chunk = h5::DecodedChunk::of(Bytes(size_t{1} << 20));
  int count = 0;
  for (uint64_t brick = first; brick < end; ++brick) {
    if (cache.find({brick, 0})) continue;
    cache.offer({brick, 0}, chunk);
    ++count;
  }
  return count;
}

TEST(ChunkCache, each_layer_is_decoded_twice_at_most) {
  h5::ChunkCache cache(uint64_t{101} << 20);
  for (uint64_t layer = 0; layer < 300; layer += 100) {
    EXPECT_EQ(misses(cache, layer, layer + 100), 100);
    misses(cache, layer, layer + 100);
    EXPECT_EQ(misses(cache, layer, layer + 100), 0);
  }
}

TEST(ChunkCache, a_layer_that_is_too_large_is_kept_in_part) {
  h5::ChunkCache cache(uint64_t{101} << 20);
  misses(cache, 0, 150);
  misses(cache, 0, 150);
  for (int map = 0; map < 3; ++map) EXPECT_EQ(misses(cache, 0, 150), 50);
}

}  // namespace
}  // namespace cubelet
