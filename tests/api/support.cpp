#include "api/support.hpp"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <iomanip>
#include <random>

#include "without_gpu.hpp"

namespace api_test {
namespace {

bool is_float(cubelet_type type) { return type >= CUBELET_FLOAT16; }
bool is_unsigned(cubelet_type type) { return !is_float(type) && type % 2 == 1; }

Number half_number(uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<double>(bits & 1023);
  double size = exponent == 0 ? fraction * 0x1p-24 : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? HUGE_VAL : NAN;
  return (bits & 0x8000) != 0 ? -size : size;
}

uint64_t half_bits(double number) {
  const double size = std::abs(number);
  const int exponent = size < 0x1p-14 ? -14 : std::ilogb(size);
  const auto steps = static_cast<uint64_t>(std::rint(std::ldexp(size, 10 - exponent)));
  return (std::signbit(number) ? 0x8000 : 0) + (static_cast<uint64_t>(exponent + 14) << 10) + steps;
}

// |a - b|, rounded up where it is not exact.
Number distance(Number a, Number b) {
  if (a < b) std::swap(a, b);
  const Number difference = a - b;
  const Number b_part = a - difference;
  const Number lost = (a - (difference + b_part)) + (b_part - b);
  return lost > 0 ? std::nextafter(difference, HUGE_VALL) : difference;
}

bool is_missing(const Volume& volume, uint64_t index, const cubelet_settings& settings) {
  const uint64_t* end = settings.fill_bits + settings.fill_count;
  const Number number = volume.number(index);
  return !std::isfinite(number) ||
         std::find(settings.fill_bits, end, number == 0 ? 0 : volume.bits(index)) != end;
}

std::pair<Number, Number> extremes(const Volume& volume, const cubelet_settings& settings) {
  Number lowest = HUGE_VALL;
  Number highest = -HUGE_VALL;
  for (uint64_t i = 0; i < volume.count(); ++i) {
    if (is_missing(volume, i, settings)) continue;
    lowest = std::min(lowest, volume.number(i));
    highest = std::max(highest, volume.number(i));
  }
  return {lowest, highest};
}

void check(cubelet_status status) {
  if (status != CUBELET_OK) throw std::runtime_error(cubelet_last_message());
}

}  // namespace

int size_of(cubelet_type type) {
  constexpr std::array kSizes = {1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8};
  return kSizes[type];
}

Number highest_of(cubelet_type type) {
  if (type == CUBELET_FLOAT16) return 65504;
  if (is_float(type)) return type == CUBELET_FLOAT32 ? FLT_MAX : DBL_MAX;
  return UINT64_MAX >> (64 - 8 * size_of(type) + (is_unsigned(type) ? 0 : 1));
}

Number lowest_of(cubelet_type type) {
  return is_unsigned(type) ? 0 : -highest_of(type) - (is_float(type) ? 0 : 1);
}

uint64_t bits_of(cubelet_type type, Number number) {
  number = std::clamp(number, lowest_of(type), highest_of(type));
  if (type == CUBELET_FLOAT16) return half_bits(static_cast<double>(number));
  if (type == CUBELET_FLOAT32) return std::bit_cast<uint32_t>(static_cast<float>(number));
  if (type == CUBELET_FLOAT64) return std::bit_cast<uint64_t>(static_cast<double>(number));
  const auto size = static_cast<uint64_t>(std::rint(std::abs(number)));
  return (number < 0 ? 0 - size : size) & UINT64_MAX >> (64 - 8 * size_of(type));
}

uint64_t Volume::bits(uint64_t index) const {
  const int size = size_of(type);
  const std::byte* value = bytes.data() + index * size;
  uint64_t pattern = 0;
  for (int i = 0; i < size; ++i) pattern |= static_cast<uint64_t>(value[i]) << 8 * i;
  return pattern;
}

void Volume::set_bits(uint64_t index, uint64_t pattern) {
  std::memcpy(&bytes[index * size_of(type)], &pattern, size_of(type));
}

Number Volume::number(uint64_t index) const {
  const uint64_t pattern = bits(index);
  if (type == CUBELET_FLOAT16) return half_number(pattern);
  if (type == CUBELET_FLOAT32) return std::bit_cast<float>(static_cast<uint32_t>(pattern));
  if (type == CUBELET_FLOAT64) return std::bit_cast<double>(pattern);
  if (is_unsigned(type)) return pattern;
  const int unused = 64 - 8 * size_of(type);
  return static_cast<int64_t>(pattern << unused) >> unused;
}

Volume make_volume(cubelet_type type, Extent shape, const std::function<Number(double)>& value) {
  Volume volume{type, shape, {}};
  volume.bytes.resize(volume.count() * size_of(type));
  uint64_t index = 0;
  for (double z = 0; z < static_cast<double>(shape[0]); ++z) {
    for (double y = 0; y < static_cast<double>(shape[1]); ++y) {
      const double phase = 2 * std::sin(0.09 * y) + 0.13 * z;
      const double height = std::cos(0.05 * y - 0.07 * z);
      for (double x = 0; x < static_cast<double>(shape[2]); ++x) {
        volume.set_number(index++, value(height * std::sin(0.17 * x + phase)));
      }
    }
  }
  return volume;
}

Volume wave_volume(cubelet_type type, Extent shape) {
  std::minstd_rand random(1);
  return make_volume(type, shape, [&](double wave) {
    return (is_unsigned(type) ? 101 : 0) + 100 * wave + static_cast<double>(random() % 1000) / 1e3;
  });
}

cubelet_settings bound(cubelet_bound_kind kind, double value) {
  cubelet_settings settings{};
  settings.kind = kind;
  settings.value = value;
  return settings;
}

ContextPtr open_context(const char* device, int threads, uint64_t memory_bytes) {
  cubelet_context* context = nullptr;
  check(cubelet_open(device, threads, memory_bytes, &context));
  return {context, cubelet_close};
}

Encoded encode(cubelet_context* context, const Volume& volume, const cubelet_settings& settings,
               const void* values) {
  Encoded result;
  void* bytes = nullptr;
  size_t size = 0;
  result.status =
      cubelet_encode(context, values != nullptr ? values : volume.bytes.data(), volume.type,
                     volume.shape.data(), &settings, &bytes, &size, &result.report);
  result.bytes.assign(static_cast<std::byte*>(bytes), static_cast<std::byte*>(bytes) + size);
  cubelet_free(bytes);
  return result;
}

Volume decode(cubelet_context* context, const Buffer& bytes) {
  Volume volume;
  check(cubelet_describe(bytes.data(), bytes.size(), &volume.type, volume.shape.data()));
  volume.bytes.resize(volume.count() * size_of(volume.type));
  check(cubelet_decode(context, bytes.data(), bytes.size(), volume.bytes.data(),
                       volume.bytes.size(), nullptr));
  return volume;
}

testing::AssertionResult keeps_promises(const Volume& original, const Volume& decoded,
                                        const cubelet_settings& settings, double error_limit) {
  if (decoded.type != original.type || decoded.shape != original.shape) {
    return testing::AssertionFailure() << "the type or the shape changed";
  }
  const auto [lowest, highest] = extremes(original, settings);
  const auto within_bound = [&, range = highest - lowest](Number before, Number after) {
    const Number error = distance(before, after);
    if (settings.kind == CUBELET_POINTWISE) {
      return before != 0 && after != 0 && (before < 0) == (after < 0) &&
             std::fmal(settings.value, std::abs(before), -error) >= 0;
    }
    if (settings.kind == CUBELET_ABS && error > settings.value) return false;
    if (settings.kind == CUBELET_REL && error > settings.value * range) return false;
    return error <= error_limit;
  };
  const bool lossless = settings.kind == CUBELET_LOSSLESS || settings.value == 0;
  for (uint64_t i = 0; i < original.count(); ++i) {
    if (original.bits(i) == decoded.bits(i)) continue;
    const Number before = original.number(i);
    const Number after = decoded.number(i);
    const char* complaint = nullptr;
    if (lossless || is_missing(original, i, settings)) {
      complaint = "had to keep its bits";
    } else if (is_missing(decoded, i, settings)) {
      complaint = "became missing";
    } else if (after < lowest || after > highest) {
      complaint = "left the range";
    } else if (!within_bound(before, after)) {
      complaint = "broke the bound";
    } else {
      continue;
    }
    return testing::AssertionFailure()
           << (testing::Message() << std::setprecision(21) << "value " << i << " " << complaint
                                  << ": " << before << " became " << after);
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult round_trips(cubelet_context* context, const Volume& volume,
                                     const cubelet_settings& settings) {
  const Encoded encoded = encode(context, volume, settings);
  testing::AssertionResult result = encoded.status != CUBELET_OK
                                        ? testing::AssertionFailure() << cubelet_last_message()
                                        : keeps_promises(volume, decode(context, encoded.bytes),
                                                         settings, encoded.report.error_limit);
  return result << " (type " << volume.type << ", shape " << testing::PrintToString(volume.shape)
                << ", kind " << settings.kind << ", bound " << settings.value << ", fast "
                << settings.fast << ")";
}

double psnr_of(const Volume& original, const Volume& decoded) {
  const cubelet_settings no_fills{};
  const auto [lowest, highest] = extremes(original, no_fills);
  Number squares = 0;
  Number count = 0;
  for (uint64_t i = 0; i < original.count(); ++i) {
    if (is_missing(original, i, no_fills)) continue;
    const Number error = original.number(i) - decoded.number(i);
    squares += error * error;
    count += 1;
  }
  return static_cast<double>(20 * std::log10((highest - lowest) / std::sqrt(squares / count)));
}

void OnEachDevice::SetUp() {
  const cubelet_status status = cubelet_open(GetParam().c_str(), 3, 0, &context);
  if (status == CUBELET_NO_DEVICE) CUBELET_LEAVE_WITHOUT_GPU(cubelet_last_message());
  ASSERT_EQ(status, CUBELET_OK) << cubelet_last_message();
}

}  // namespace api_test
