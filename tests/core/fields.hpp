// Small volumes, made to exercise every mode, type and promise of the codec.
#pragma once

#include <algorithm>
#include <random>
#include <string>

#include "bitstream/coder.hpp"

namespace cubelet::test {

struct Volume {
  Type type;
  Shape shape;
  Bytes bytes = Bytes(shape.count() * size_of(type));

  View view() { return dense_view(bytes.data(), type, shape); }
  [[nodiscard]] uint64_t bits(int64_t index) const {
    return ByteReader(std::span(bytes).subspan(index * size_of(type))).fixed(size_of(type));
  }
  void set_bits(int64_t index, uint64_t bits) {
    std::memcpy(&bytes[index * size_of(type)], &bits, size_of(type));
  }
};

// `value` is within the type's range.
inline uint64_t bits_from(Type type, double value) {
  return with_storage(type, [=]<class S>(S) -> uint64_t {
    if constexpr (S::kFloat) return S::from_number(static_cast<typename S::Float>(value));
    return static_cast<uint64_t>(std::llround(value)) & S::kAll;
  });
}

// Regions of about a block each: waves, a smooth hill, terraces, noise and empty space. Values lie
// between 0 and 120, or around 0 in signed types.
inline Volume patchwork(Type type, Shape shape) {
  Volume volume{type, shape};
  std::mt19937 random(1);
  const double shift = is_float(type) || is_signed_integer(type) ? -50 : 0;
  for (int64_t i = 0; i < shape.count(); ++i) {
    const auto z = static_cast<int>(i / shape.x / shape.y);
    const auto y = static_cast<int>(i / shape.x % shape.y);
    const auto x = static_cast<int>(i % shape.x);
    const double noise = static_cast<double>(random() % 1000) / 1000;
    const double r2 =
        (z % 32 - 9) * (z % 32 - 9) + (y % 32 - 20) * (y % 32 - 20) + (x % 32 - 7) * (x % 32 - 7);
    const double regions[] = {60 + 50 * std::sin(0.9 * x + 0.4 * y) * std::cos(0.7 * z + 0.2 * x),
                              5 + 110 * std::exp(-r2 / 9),
                              20.0 * (x > 40) + 30.0 * (y % 32 > 11) + 25.0 * (z % 7 == 0),
                              40 + 60 * noise,
                              7,
                              50 + 30 * std::sin(0.11 * x + 0.07 * z) + 2 * noise + 20 * (r2 < 90)};
    volume.set_bits(i, bits_from(type, regions[(z / 32 * 4 + y / 32 * 3 + x / 32) % 6] + shift));
  }
  return volume;
}

struct Case {
  std::string name;
  Volume volume;
  EncodeSettings settings;
};

inline Case make_case(std::string name, Type type, Shape shape, ErrorMode error_mode,
                      double bound) {
  return {std::move(name), patchwork(type, shape), {error_mode, bound, false, {}, {shape}}};
}

// A band of the fill value, and in floats some NaNs and infinities too.
inline Case with_gaps(Case base, double fill) {
  Volume& volume = base.volume;
  base.name += " with gaps";
  base.settings.fills = {1, {bits_from(volume.type, fill)}};
  for (int64_t i = 0; i < volume.shape.count(); ++i) {
    if ((i % volume.shape.x + i / volume.shape.x % volume.shape.y) % 41 < 9) {
      volume.set_bits(i, base.settings.fills.bits[0]);
    }
    if (is_float(volume.type) && i % 997 == 0) {
      volume.set_bits(i, with_storage(volume.type, [=]<class S>(S) -> uint64_t {
                        return S::kExponent + i % 3;
                      }));
    }
  }
  return base;
}

inline std::vector<Case> codec_cases() {
  constexpr Shape kMixed{39, 50, 85};
  constexpr Shape kSmall{32, 37, 66};
  std::vector<Case> cases;
  cases.push_back(make_case("coarse", Type::kF32, kMixed, ErrorMode::kAbsolute, 0.7));
  cases.push_back(make_case("fine", Type::kF32, kMixed, ErrorMode::kAbsolute, 0.004));
  cases.push_back(make_case("fast", Type::kF32, kMixed, ErrorMode::kAbsolute, 0.05));
  cases.back().settings.fast = true;
  cases.push_back(make_case("wide", Type::kF64, kMixed, ErrorMode::kAbsolute, 1e-7));
  cases.push_back(make_case("near an ulp", Type::kF32, kSmall, ErrorMode::kAbsolute, 5e-6));
  cases.push_back(make_case("average", Type::kF32, kSmall, ErrorMode::kAverage, 0.3));
  cases.push_back(make_case("pointwise", Type::kF32, kSmall, ErrorMode::kPointwise, 0.01));
  cases.push_back(make_case("pointwise integers", Type::kI16, kSmall, ErrorMode::kPointwise, 0.2));
  cases.push_back(make_case("one plane", Type::kF32, {1, 33, 70}, ErrorMode::kAbsolute, 0.1));
  cases.push_back(make_case("two columns", Type::kF32, {35, 67, 2}, ErrorMode::kAbsolute, 0.1));
  cases.push_back(
      with_gaps(make_case("floats", Type::kF32, kSmall, ErrorMode::kAbsolute, 0.1), 1e20));
  cases.push_back(with_gaps(make_case("bytes", Type::kU8, kSmall, ErrorMode::kAbsolute, 2), 60));
  cases.push_back(
      with_gaps(make_case("lossless", Type::kF64, kSmall, ErrorMode::kLossless, 0), -999));
  for (int number = 0; number < kTypeCount; ++number) {
    const auto type = static_cast<Type>(number);
    const std::string name = "type " + std::to_string(number);
    cases.push_back(make_case(name, type, {9, 32, 45}, ErrorMode::kAbsolute, 1));
    cases.push_back(make_case(name + " lossless", type, {9, 32, 45}, ErrorMode::kLossless, 0));
  }
  return cases;
}

// A volume in a device's memory.
class Placed {
 public:
  Placed(Device& device, Volume volume)
      : coder_(device.make_coder()),
        host_(std::move(volume)),
        memory_(device.allocate(host_.bytes.size())) {
    coder_->copy(host_.view(), view());
  }

  [[nodiscard]] View view() const { return dense_view(memory_.get(), host_.type, host_.shape); }
  Volume fetch() {
    coder_->copy(view(), host_.view());
    return host_;
  }

 private:
  std::unique_ptr<Coder> coder_;
  Volume host_;
  DeviceMemory memory_;
};

inline EncodedBrick encode_on(Device& device, const Case& test) {
  const Placed placed(device, test.volume);
  const View view = placed.view();
  const EncodeJob job{view};
  return device.make_coder()->encode({&job, 1}, test.settings).front();
}

inline Volume decode_on(Device& device, ByteSpan brick) {
  const BrickHeader header = read_brick_header(brick);
  Volume poisoned{header.type, header.shape};
  std::ranges::fill(poisoned.bytes, std::byte{0xa5});
  Placed placed(device, poisoned);
  DecodeJob job{brick, placed.view(), {}};
  device.make_coder()->decode({&job, 1});
  if (job.fault) std::rethrow_exception(job.fault);
  return placed.fetch();
}

}  // namespace cubelet::test
