#include "app/difference.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "formats/buffer.hpp"

namespace cubelet::app {
namespace {

using formats::Real;

constexpr uint64_t kTileBytes = uint64_t{128} << 20;
constexpr size_t kRunValues = 1024;
constexpr double kWellInside = 1 - 1e-9;

// What rounding took from a - b (Knuth's two-sum).
Real lost_from_difference(Real a, Real b) {
  const Real difference = a - b;
  const Real b_part = a - difference;
  return (a - (difference + b_part)) + (b_part - b);
}

}  // namespace

Tolerance tolerance_of(const formats::Guarantee& guarantee) {
  if (guarantee.bound.kind == CUBELET_LOSSLESS) return {Tolerance::Kind::kSameBits};
  const bool pointwise = guarantee.bound.kind == CUBELET_POINTWISE;
  return {pointwise ? Tolerance::Kind::kPointwise : Tolerance::Kind::kAbsolute,
          guarantee.error_limit};
}

Difference::Difference(formats::Element element, const std::vector<uint64_t>& fills,
                       Tolerance tolerance)
    : element_(element), tolerance_(tolerance) {
  for (const uint64_t bits : fills) {
    if (const auto value = element.value_of(bits)) fills_.push_back(*value);
  }
}

std::optional<Real> Difference::present_value(uint64_t bits) const {
  const auto value = element_.value_of(bits);
  return value && std::ranges::find(fills_, *value) == fills_.end() ? value : std::nullopt;
}

// For values whose bits differ. Rounding keeps order, so only a tie needs a closer look.
bool Difference::is_beyond(Real original, Real other) const {
  if (tolerance_.kind == Tolerance::Kind::kAny) return false;
  if (tolerance_.kind == Tolerance::Kind::kSameBits) return true;
  const Real scale = tolerance_.kind == Tolerance::Kind::kPointwise ? std::abs(original) : 1;
  const Real limit = tolerance_.limit * scale;
  const auto [low, high] = std::minmax(original, other);
  if (high - low != limit) return high - low > limit;
  if (scale == 1) return lost_from_difference(high, low) > 0;
  return lost_from_difference(high, low) > std::fma(Real{tolerance_.limit}, scale, -limit);
}

void Difference::add_exactly(const std::byte* original, const std::byte* other) {
  const uint64_t old_bits = element_.load_bits(original);
  const uint64_t new_bits = element_.load_bits(other);
  const auto before = present_value(old_bits);
  if (before) {
    ++present_count_;
    lowest_ = std::min(lowest_, *before);
    highest_ = std::max(highest_, *before);
  }
  if (old_bits == new_bits) return;
  const auto after = present_value(new_bits);
  if (!before || !after) {
    ++missing_changed_count_;
    return;
  }
  const Real error = std::abs(*after - *before);
  worst_ = std::max(worst_, error);
  sum_of_squares_ += error * error;
  beyond_count_ += is_beyond(*before, *after) ? 1 : 0;
}

// Nearly every pair is well inside the bound and sets no record, which doubles are enough to tell.
void Difference::add_run(const std::byte* original, const std::byte* other, size_t count) {
  std::array<double, kRunValues> before;
  std::array<double, kRunValues> after;
  element_.to_doubles(original, {before.data(), count});
  element_.to_doubles(other, {after.data(), count});
  const size_t size = element_.size();
  const bool same_bits = std::memcmp(original, other, count * size) == 0;
  const bool wants_same_bits = tolerance_.kind == Tolerance::Kind::kSameBits;
  const bool pointwise = tolerance_.kind == Tolerance::Kind::kPointwise;
  const double limit = tolerance_.kind == Tolerance::Kind::kAny
                           ? std::numeric_limits<double>::infinity()
                           : kWellInside * tolerance_.limit;
  // Integers past 2^53 are rounded, and squares of errors can leave a double's range.
  const double largest = element_.kind() == 'f' ? 1e150 : 0x1p52;
  const double lowest = std::max(static_cast<double>(lowest_), -largest);
  const double highest = std::min(static_cast<double>(highest_), largest);
  const double worst = std::min(static_cast<double>(worst_), largest);
  const std::vector<double> fills(fills_.begin(), fills_.end());
  double squares = 0;
  uint64_t plain_count = 0;
  for (size_t i = 0; i < count; ++i) {
    const double error = std::abs(after[i] - before[i]);
    bool plain = before[i] >= lowest && before[i] <= highest && error <= worst;
    if (error == 0) {
      plain = plain && (same_bits || !wants_same_bits);
    } else {
      plain = plain && error > 1e-150 && error < limit * (pointwise ? std::abs(before[i]) : 1);
    }
    for (const double fill : fills) plain = plain && before[i] != fill && after[i] != fill;
    if (plain) {
      ++plain_count;
      squares += error * error;
    } else {
      add_exactly(original + i * size, other + i * size);
    }
  }
  present_count_ += plain_count;
  sum_of_squares_ += squares;
}

void Difference::add(std::span<const std::byte> original, std::span<const std::byte> other) {
  const size_t size = element_.size();
  for (size_t at = 0; at < original.size(); at += kRunValues * size) {
    add_run(&original[at], &other[at], std::min(kRunValues, (original.size() - at) / size));
  }
}

void Difference::add(formats::ArrayReader& original, formats::ArrayReader& other,
                     const formats::Dims& shape, const formats::Progress& progress) {
  const size_t size = element_.size();
  // Tiles cut neither side's chunks where memory allows, and the larger kind's in any case.
  const formats::Dims one = original.granule();
  const formats::Dims two = other.granule();
  formats::Dims unit = one;
  for (size_t i = 0; i < unit.size(); ++i) unit[i] = std::max(one[i], two[i]);
  if (formats::product(unit, size) > kTileBytes) {
    unit = formats::product(one) > formats::product(two) ? one : two;
  }
  const formats::Dims tile = formats::tile_shape(shape, unit, kTileBytes / size);
  const formats::Slab all = formats::Slab::whole(shape);
  formats::Steps steps(progress, static_cast<double>(formats::product(shape)));
  formats::Buffer buffers[2];
  formats::for_each_cell(all, tile, [&](const formats::Slab& cell) {
    const formats::Slab part = cell.meet(all);
    const auto read = [&](formats::ArrayReader& reader, formats::Buffer& buffer) {
      const auto bytes = buffer.take(formats::product(part.count, size));
      reader.read(part, formats::Strided::dense(bytes.data(), part.count, size));
      return bytes;
    };
    if (original.holds_data(part) || other.holds_data(part)) {
      add(read(original, buffers[0]), read(other, buffers[1]));
    }
    steps.next(static_cast<double>(formats::product(part.count)))(1);
  });
}

Real Difference::rmse() const {
  return present_count_ > 0 ? std::sqrt(sum_of_squares_ / present_count_) : 0;
}

Real Difference::psnr() const {
  return rmse() > 0 ? 20 * std::log10(range() / rmse()) : std::numeric_limits<Real>::infinity();
}

}  // namespace cubelet::app
