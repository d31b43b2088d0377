// Small volumes, made to exercise every mode, type and promise of the codec.
#pragma once

#include <algorithm>
#include <random>
#include <string>

#include "codec/coder.hpp"
#include "codec/envelope.hpp"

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
  std::vector<PlaneBound> planes = {};
  int own_width = 0;  // as in an EncodeJob
};

inline Case make_case(std::string name, Type type, Shape shape, ErrorMode error_mode,
                      double bound) {
  return {
      std::move(name), patchwork(type, shape), {error_mode, bound, Speed::kDefault, {}, {shape}}};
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

template <class Change>
Case changed(Case base, Change change) {
  Volume& volume = base.volume;
  for (int64_t i = 0; i < volume.shape.count(); ++i) {
    volume.set_bits(i, bits_from(volume.type, change(to_double(volume.type, volume.bits(i)), i)));
  }
  return base;
}

// The volume's planes become frames, each close to the one before.
inline Case as_frames(Case base, int frame_count) {
  const int64_t pitch = base.volume.shape.count() / frame_count;
  const Volume first = base.volume;
  base.name += " in frames";
  base.settings.chunk.shape.z /= frame_count;
  base.settings.chunk.frame_count = frame_count;
  return changed(std::move(base), [&](double own, int64_t i) {
    const int64_t frame = i / pitch;
    const double fading = 1 - 0.05 * static_cast<double>(frame);
    return to_double(first.type, first.bits(i % pitch)) * fading + own / 500;
  });
}

// The bound falls from plane to plane, and one plane is exact.
inline Case by_plane(Case base) {
  const Type type = base.volume.type;
  base.name += " by plane";
  for (int z = 0; z < base.volume.shape.z; ++z) {
    base.planes.push_back(
        {z == 3 ? 0 : base.settings.bound / (1 + z), bits_from(type, -70), bits_from(type, 90)});
  }
  return base;
}

inline void add_special_cases(std::vector<Case>& cases) {
  constexpr Shape kShape{20, 40, 70};
  const auto bounded = [=](const char* name, Type type, double bound) {
    return make_case(name, type, kShape, ErrorMode::kAbsolute, bound);
  };
  const auto exact = [=](const char* name, Type type) {
    return make_case(name, type, kShape, ErrorMode::kLossless, 0);
  };
  const auto rain = [](double value, int64_t) { return std::max(value, 0.0); };
  const auto drizzle = [](double value, int64_t i) {
    return value > 0 ? value : 0.2 * (i % 3 > 0);
  };
  cases.push_back(changed(bounded("rain", Type::kF32, 0.3), rain));
  cases.back().settings.keep_zeros = true;
  cases.push_back(changed(bounded("drizzle", Type::kF32, 0.3), drizzle));
  cases.back().settings.keep_zeros = true;
  cases.push_back(bounded("extremes", Type::kF32, 0.3));
  cases.back().settings.keep_extremes = true;
  cases.push_back(by_plane(bounded("levels", Type::kF32, 0.5)));
  cases.push_back(as_frames(bounded("series", Type::kF32, 0.05), 5));
  cases.push_back(with_gaps(as_frames(bounded("ocean", Type::kF64, 1e-6), 4), 1e20));
  cases.push_back(as_frames(exact("film", Type::kI16), 2));
  cases.push_back(changed(exact("decimals", Type::kF64), [](double value, int64_t) {
    return std::round(value * 10000) / 10000 + 0.0;
  }));
  cases.push_back(changed(exact("unpacked", Type::kF32), [](double value, int64_t) {
    return std::round(value * 3) * 0.731 + 250;
  }));
  cases.push_back(changed(bounded("labels", Type::kU16, 0.4), [](double, int64_t i) {
    const int64_t label = (i % 70 + i / 70 % 40) / 13 * 211 + i / 9000 + 1;
    return static_cast<double>(label);
  }));
}

// Without loss, in whole cells. Each plane's values are 1.0 with noise in `noisy_bits` of their
// bits, and a few lie so far off that their codes are about the largest of either sign.
inline Case with_huge_codes(int noisy_bits) {
  Case test = make_case("huge codes among " + std::to_string(noisy_bits), Type::kF32, {8, 32, 64},
                        ErrorMode::kLossless, 0);
  test.settings.speed = Speed::kFast;  // which looks for no palette
  std::mt19937 random(1);
  for (int64_t i = 0; i < test.volume.shape.count(); ++i) {
    const uint64_t usual = 0x3f800000 ^ low_bits(random(), noisy_bits);
    test.volume.set_bits(i, i % 331 == 7 ? 0xc07ffffe + i % 3 : usual);
  }
  return test;
}

// For the coder of blocks.
inline std::vector<Case> codec_cases() {
  constexpr Shape kMixed{39, 50, 85};
  constexpr Shape kSmall{32, 37, 66};
  std::vector<Case> cases;
  cases.push_back(make_case("coarse", Type::kF32, kMixed, ErrorMode::kAbsolute, 0.7));
  cases.push_back(make_case("fine", Type::kF32, kMixed, ErrorMode::kAbsolute, 0.004));
  cases.push_back(make_case("fast", Type::kF32, kMixed, ErrorMode::kAbsolute, 0.05));
  cases.back().settings.speed = Speed::kFast;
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
  add_special_cases(cases);
  for (const int noisy_bits : {1, 22, 28}) cases.push_back(with_huge_codes(noisy_bits));
  cases.push_back(
      as_frames(make_case("long", Type::kF32, {60, 32, 37}, ErrorMode::kAbsolute, 0.05), 10));
  for (Case& test : cases) test.settings.blocks_only = true;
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

inline EncodeJob job_of(const Placed& placed, const Case& test) {
  const int frame_count = test.settings.chunk.frame_count;
  View first = placed.view();
  first.shape.z /= frame_count;
  return {first, frame_count, first.shape.count(), test.planes, test.own_width};
}

inline EncodedBrick encode_on(Device& device, Coder& coder, const Case& test) {
  const Placed placed(device, test.volume);
  const EncodeJob job = job_of(placed, test);
  return coder.encode({&job, 1}, test.settings).front();
}

inline uint64_t estimate_on(Device& device, const Case& test) {
  const Placed placed(device, test.volume);
  const EncodeJob job = job_of(placed, test);
  return device.make_coder()->estimate_sizes({&job, 1}, test.settings).front();
}

inline EncodedBrick encode_on(Device& device, const Case& test) {
  return encode_on(device, *device.make_coder(), test);
}

// Frames follow each other along z. `header` is the brick's, or was before it was damaged.
// `jobs` are decoded in the same batch.
inline Volume decode_on(Device& device, Coder& coder, ByteSpan brick, const BrickHeader& header,
                        bool* on_cpu = nullptr, std::vector<DecodeJob> jobs = {}) {
  const Shape shape = header.shape;
  Volume poisoned{header.type, {shape.z * header.frame_count, shape.y, shape.x}};
  std::ranges::fill(poisoned.bytes, std::byte{0xa5});
  Placed placed(device, poisoned);
  jobs.push_back({brick, placed.view().window({}, shape), {}, header.frame_count, shape.count()});
  coder.decode(jobs);
  const DecodeJob& job = jobs.back();
  if (job.fault) std::rethrow_exception(job.fault);
  if (on_cpu != nullptr) *on_cpu = job.on_cpu;
  return placed.fetch();
}

inline Volume decode_on(Device& device, ByteSpan brick) {
  return decode_on(device, *device.make_coder(), brick, read_brick_header(brick));
}

inline bool has_blocks(ByteSpan brick) { return open_brick(brick).body == Body::kBlocks; }

// Changes one byte, and makes the checksum good.
inline Bytes damage(Bytes brick, std::mt19937& random) {
  brick.resize(brick.size() - kChecksumBytes);
  const size_t reach = random() % 2 == 0 ? brick.size() : std::min<size_t>(brick.size(), 200);
  brick[random() % reach] ^= std::byte{1} << random() % 8;
  seal_brick(brick);
  return brick;
}

}  // namespace cubelet::test
