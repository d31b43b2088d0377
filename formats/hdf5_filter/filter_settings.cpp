#include "formats/hdf5_filter/filter_settings.hpp"

#include <bit>
#include <cmath>
#include <limits>

#include "base/number.hpp"

namespace cubelet::h5 {
namespace {

enum Place : size_t {
  kValueSize,
  kFrameAxis,
  kKinds,  // a byte each: the bound's kind, the type, and the flags below
  kBound,
  kLineage = kBound + 2,
  kFill,
  kLengths = kFill + 2,
};
static_assert(kLengths + kRank == kMostFilterValues);

constexpr unsigned kBigEndian = 1U << 16;
constexpr unsigned kHasFill = 1U << 17;
constexpr unsigned kSpeedShift = 18;  // two bits
constexpr unsigned kBoundOnly = 1U << 20;

void put_word(FilterValues& values, Place place, uint64_t word) {
  values[place] = static_cast<unsigned>(word);
  values[place + 1] = static_cast<unsigned>(word >> 32);
}

uint64_t word_at(std::span<const unsigned> values, Place place) {
  return values[place] | uint64_t{values[place + 1]} << 32;
}

void expect(bool condition) {
  check_argument(condition,
                 "the filter's settings mean nothing; take them from 'cubelet filter-args'");
}

}  // namespace

FilterValues filter_values(const Request& request, std::optional<double> fill) {
  const Bound bound = request.bound;
  check_chunk_bound(bound);
  FilterValues values(fill ? kLengths : kLineage);
  if (fill) put_word(values, kFill, std::bit_cast<uint64_t>(*fill));
  values[kKinds] = static_cast<unsigned>(bound.kind) |
                   static_cast<unsigned>(request.speed) << kSpeedShift |
                   (request.bound_only ? kBoundOnly : 0);
  put_word(values, kBound, std::bit_cast<uint64_t>(bound.value));
  return values;
}

FilterValues filter_values(const ChunkFormat& format, unsigned frame_axis) {
  FilterValues values = filter_values(
      {.bound = format.bound, .speed = format.speed, .bound_only = format.bound_only});
  values.resize(kMostFilterValues);
  values[kValueSize] = size_of(format.type);
  values[kFrameAxis] = frame_axis;
  values[kKinds] |= static_cast<unsigned>(format.type) << 8 | (format.big_endian ? kBigEndian : 0) |
                    (format.fills.empty() ? 0 : kHasFill);
  values[kLineage] = format.lineage;
  if (!format.fills.empty()) put_word(values, kFill, format.fills.front());
  std::ranges::copy(format.lengths, values.begin() + kLengths);
  return values;
}

Bound asked_bound(std::span<const unsigned> values) {
  if (values.size() <= kKinds) return {};
  expect(values.size() == kLineage || values.size() == kLengths ||
         values.size() == kMostFilterValues);
  const auto kind = static_cast<BoundKind>(values[kKinds] & 0xff);
  if (kind == BoundKind::kLossless) return {};
  const Bound bound{kind, std::bit_cast<double>(word_at(values, kBound))};
  check_chunk_bound(bound);
  return bound;
}

Request asked_request(std::span<const unsigned> values) {
  const unsigned kinds = values.size() > kKinds ? values[kKinds] : 0;
  const auto speed = static_cast<Speed>(kinds >> kSpeedShift & 3);
  expect(speed <= Speed::kTurbo);
  return {.bound = asked_bound(values), .speed = speed, .bound_only = (kinds & kBoundOnly) != 0};
}

std::optional<uint64_t> asked_fill(std::span<const unsigned> values, Type type) {
  if (values.size() != kLengths) return std::nullopt;
  const auto fill = std::bit_cast<double>(word_at(values, kFill));
  return with_storage(type, [&]<class S>(S) -> std::optional<uint64_t> {
    if constexpr (S::kFloat) {
      constexpr double kLargest =
          S::kBits == 16 ? 65504 : std::numeric_limits<typename S::Float>::max();
      if (!(std::abs(fill) <= kLargest)) return std::nullopt;
      return S::from_number(static_cast<typename S::Float>(fill));
    }
    if (!(std::abs(fill) < 0x1p63)) return std::nullopt;
    const uint64_t bits = static_cast<uint64_t>(static_cast<int64_t>(fill)) & S::kAll;
    return to_double(type, bits) == fill ? std::optional(bits) : std::nullopt;
  });
}

std::optional<ChunkFormat> chunk_format_of(std::span<const unsigned> values) {
  if (values.size() != kMostFilterValues) return std::nullopt;
  const unsigned type = values[kKinds] >> 8 & 0xff;
  expect(type < kTypeCount);
  ChunkFormat format(static_cast<Type>(type), Dims(values.begin() + kLengths, values.end()));
  format.big_endian = (values[kKinds] & kBigEndian) != 0;
  const Request asked = asked_request(values);
  format.bound = asked.bound;
  format.speed = asked.speed;
  format.bound_only = asked.bound_only;
  format.lineage = values[kLineage];
  if ((values[kKinds] & kHasFill) != 0) {
    format.fills = {word_at(values, kFill) & ~uint64_t{0} >> (64 - 8 * size_of(format.type))};
  }
  return format;
}

}  // namespace cubelet::h5
