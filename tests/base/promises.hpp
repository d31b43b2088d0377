// What every coder must do for a case, on the CPU and on a GPU.
#pragma once

#include <gtest/gtest.h>

#include "base/fields.hpp"
#include "cpu/cpu_device.hpp"

namespace cubelet::test {

inline Device& cpu_device() {
  static const auto device = cpu::open_device();
  return *device;
}

inline long double exact_number(Type type, uint64_t bits) {
  if (is_float(type)) return to_double(type, bits);
  return static_cast<long double>(key_of(type, bits)) - static_cast<long double>(key_of(type, 0));
}

inline void expect_promises_kept_by(const EncodedBrick& brick, const Case& test) {
  SCOPED_TRACE(test.name);
  const EncodeSettings& settings = test.settings;
  const Type type = test.volume.type;
  const Volume back = decode_on(cpu_device(), brick.bytes);
  // The coder of blocks keeps an integer's zeros only where none is below them.
  const bool keeps_zeros = settings.speed == Speed::kTurbo || is_float(type) ||
                           brick.range.keys.lowest == key_of(type, 0);
  KeyInterval range, back_range;
  long double squares = 0, worst = 0;
  for (int64_t i = 0; i < back.shape.count(); ++i) {
    const uint64_t before = test.volume.bits(i), after = back.bits(i);
    const bool missing = is_missing({settings.fills}, type, before);
    ASSERT_TRUE(after == before || !(missing || settings.error_mode == ErrorMode::kLossless)) << i;
    if (missing) continue;
    ASSERT_FALSE(is_missing({settings.fills}, type, after)) << i;
    range.add({key_of(type, before), key_of(type, before)});
    back_range.add({key_of(type, after), key_of(type, after)});
    const long double value = exact_number(type, before),
                      error = std::abs(exact_number(type, after) - value);
    const double bound =
        test.planes.empty() ? settings.bound : test.planes[i / back.shape.x / back.shape.y].bound;
    const bool is_bounded =
        settings.error_mode != ErrorMode::kAverage || settings.speed == Speed::kTurbo;
    ASSERT_LE(!is_bounded && !(value == 0 && keeps_zeros) ? 0 : error,
              value == 0 && keeps_zeros
                  ? 0
                  : bound * (settings.error_mode == ErrorMode::kPointwise ? std::abs(value) : 1))
        << i;
    if (error > 0) squares += error / bound * (error / bound);
    worst = std::max(worst, error);
  }
  EXPECT_TRUE(!brick.is_exact || worst == 0);
  EXPECT_EQ(std::tie(brick.range.keys.lowest, brick.range.keys.highest),
            std::tie(range.lowest, range.highest));
  if (range.empty()) return;
  for (const auto end : {&KeyInterval::lowest, &KeyInterval::highest}) {
    const long double inward = (exact_number(type, bits_of_key(type, back_range.*end)) -
                                exact_number(type, bits_of_key(type, range.*end))) *
                               (end == &KeyInterval::lowest ? 1 : -1);
    settings.keep_extremes ? [&] { EXPECT_EQ(inward, 0); }() : [&] { EXPECT_GE(inward, 0); }();
  }
  if (settings.error_mode != ErrorMode::kAverage) return;
  EXPECT_GE(brick.relative_squared_error * (1 + 1e-5), squares);
  EXPECT_GE(brick.worst_error, static_cast<double>(worst));
}

// Also for bricks that are damaged.
inline void expect_same_bits(Device& gpu, Coder& coder, const Case& test, std::mt19937& random) {
  const EncodedBrick wanted = encode_on(cpu_device(), test);
  const EncodedBrick got = encode_on(gpu, coder, test);
  const auto facts = [](const EncodedBrick& brick) {
    return std::tuple(brick.bytes.size(), static_cast<float>(brick.relative_squared_error),
                      brick.worst_error, brick.is_exact, brick.range.keys.lowest,
                      brick.range.keys.highest);
  };
  EXPECT_EQ(facts(got), facts(wanted)) << test.name;
  EXPECT_TRUE(got.bytes == wanted.bytes)
      << test.name << ", from byte "
      << std::ranges::mismatch(got.bytes, wanted.bytes).in1 - got.bytes.begin();
  const BrickHeader header = read_brick_header(wanted.bytes);
  const auto decoded_by = [&](Device& device, Coder& own, const Bytes& brick) {
    try {
      bool on_cpu = false;
      const Volume volume = decode_on(device, own, brick, header, &on_cpu);
      return on_cpu && open_brick(brick).body >= Body::kTurbo ? Bytes(1) : volume.bytes;
    } catch (const Error& error) {
      if (error.fault() != Fault::kDamaged && error.fault() != Fault::kNewerFormat) throw;
      return Bytes();
    }
  };
  for (const Bytes& brick :
       {wanted.bytes, damage(wanted.bytes, random), damage(wanted.bytes, random)})
    EXPECT_TRUE(decoded_by(gpu, coder, brick) ==
                decoded_by(cpu_device(), *cpu_device().make_coder(), brick))
        << test.name;
}

}  // namespace cubelet::test
