#include "app/jobs/array_difference.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

namespace cubelet::app {
namespace {

constexpr size_t kRunValues = cpu::kMostSummarised;
constexpr double kWellInside = 1 - 1e-9;
// Beyond these, squares of errors can leave a double's range, and differences of integers round.
constexpr double kLeastError = cpu::kLeastTrustedError;
constexpr double kLargestFloat = 1e150;
constexpr double kLargestInteger = 0x1p52;

// The largest error that is within the tolerance however doubles have rounded it.
double safe_limit_of(Element element, Tolerance tolerance) {
  if (tolerance.kind == Tolerance::Kind::kAny) return std::numeric_limits<double>::infinity();
  const bool unrounded = element.kind() != 'f' && tolerance.kind == Tolerance::Kind::kAbsolute;
  return unrounded ? tolerance.limit : kWellInside * tolerance.limit;
}

// What rounding took from a - b (Knuth's two-sum).
Real lost_from_difference(Real a, Real b) {
  const Real difference = a - b;
  const Real b_part = a - difference;
  return (a - (difference + b_part)) + (b_part - b);
}

}  // namespace

Tolerance tolerance_of(const Guarantee& guarantee) {
  if (guarantee.bound.kind == BoundKind::kLossless) return {Tolerance::Kind::kSameBits};
  const bool pointwise = guarantee.bound.kind == BoundKind::kPointwise;
  return {pointwise ? Tolerance::Kind::kPointwise : Tolerance::Kind::kAbsolute,
          guarantee.error_limit};
}

Difference::Difference(Element element, const std::vector<uint64_t>& fills, Tolerance tolerance,
                       const std::optional<ValueRange>& valid, const std::vector<uint64_t>& marks)
    : element_(element),
      valid_(element, valid),
      tolerance_(tolerance),
      safe_limit_(safe_limit_of(element, tolerance)),
      largest_(element.kind() == 'f' ? kLargestFloat : kLargestInteger) {
  for (const uint64_t bits : fills) {
    if (const auto value = element.value_of(bits)) fills_.push_back(*value);
  }
  for (const uint64_t bits : marks) {
    if (const auto value = element.value_of(bits)) marks_.push_back(*value);
  }
  rounded_fills_.assign(fills_.begin(), fills_.end());
  rounded_fills_.insert(rounded_fills_.end(), marks_.begin(), marks_.end());
}

std::optional<Real> Difference::present_value(uint64_t bits) const {
  const auto value = element_.value_of(bits);
  return value && valid_.holds(*value) && std::ranges::count(fills_, *value) == 0 ? value
                                                                                  : std::nullopt;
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
  const auto is_marked = [&](std::optional<Real> value) {
    return !value || std::ranges::count(marks_, *value) > 0;
  };
  missing_changed_count_ += is_marked(before) || is_marked(after) ? 1 : 0;
  became_marked_count_ += !is_marked(before) && is_marked(after) ? 1 : 0;
  if (!before || !after) return;
  const Real error = std::abs(*after - *before);
  worst_ = std::max(worst_, error);
  sum_of_squares_ += error * error;
  sum_ += *after - *before;
  zeros_changed_count_ += *before == 0 && *after != 0 ? 1 : 0;
  became_zero_count_ += *before != 0 && *after == 0 ? 1 : 0;
  beyond_count_ += is_beyond(*before, *after) ? 1 : 0;
}

// True if doubles are enough to tell that the pair is present, and inside the bound.
bool Difference::is_plain(double original, double other) const {
  const double error = std::abs(other - original);
  const double limit =
      safe_limit_ * (tolerance_.kind == Tolerance::Kind::kPointwise ? std::abs(original) : 1);
  const auto is_fill = [&](double fill) { return original == fill || other == fill; };
  return std::abs(original) <= largest_ && std::abs(other) <= largest_ && valid_.holds(original) &&
         valid_.holds(other) && (error == 0 || (error >= kLeastError && error <= limit)) &&
         std::ranges::none_of(rounded_fills_, is_fill);
}

// The same for a whole run, as far as its summary tells.
bool Difference::is_plain(const cpu::ErrorSummary& run) const {
  const double low = run.lowest - 2 * run.worst;
  const double high = run.highest + 2 * run.worst;
  const auto is_near = [&](double fill) { return fill >= low && fill <= high; };
  const bool inside =
      tolerance_.kind == Tolerance::Kind::kPointwise ? run.excess <= 0 : run.worst <= safe_limit_;
  return std::isfinite(run.squares) && low >= -largest_ && high <= largest_ && inside &&
         valid_.holds(low) && valid_.holds(high) && (run.worst == 0 || run.worst >= kLeastError) &&
         std::ranges::none_of(rounded_fills_, is_near);
}

cpu::ErrorSummary Difference::summarise(Type type, const void* original, const void* other,
                                        size_t count) const {
  return cpu::summarise_errors(type, static_cast<const std::byte*>(original),
                               static_cast<const std::byte*>(other), count,
                               tolerance_.kind == Tolerance::Kind::kPointwise ? safe_limit_ : 0);
}

void Difference::add_plain(const cpu::ErrorSummary& run, size_t count) {
  present_count_ += count;
  lowest_ = std::min<Real>(lowest_, run.lowest);
  highest_ = std::max<Real>(highest_, run.highest);
  worst_ = std::max<Real>(worst_, run.worst);
  sum_of_squares_ += run.squares;
  sum_ += run.sum;
  zeros_changed_count_ += run.zeros_changed;
  became_zero_count_ += run.became_zero;
}

// Takes out the pairs that are not plain, and summarises the rest.
void Difference::add_one_by_one(const std::byte* original, const std::byte* other, size_t count,
                                bool by_bits) {
  std::array<double, kRunValues> before;
  std::array<double, kRunValues> after;
  element_.to_doubles(original, {before.data(), count});
  element_.to_doubles(other, {after.data(), count});
  const size_t size = element_.size();
  size_t kept = 0;
  for (size_t i = 0; i < count; ++i) {
    if (!by_bits && is_plain(before[i], after[i])) {
      before[kept] = before[i];
      after[kept++] = after[i];
    } else if (std::isfinite(before[i]) ||
               std::memcmp(original + i * size, other + i * size, size) != 0) {
      add_exactly(original + i * size, other + i * size);
    }
  }
  if (kept > 0) add_plain(summarise(Type::kF64, before.data(), after.data(), kept), kept);
}

// Nearly every run is plain.
void Difference::add_run(const std::byte* original, const std::byte* other, size_t count) {
  // 0 and -0 differ in their bits alone.
  const bool by_bits = tolerance_.kind == Tolerance::Kind::kSameBits &&
                       std::memcmp(original, other, count * element_.size()) != 0;
  const cpu::ErrorSummary run = summarise(element_.type, original, other, count);
  if (!by_bits && is_plain(run)) return add_plain(run, count);
  add_one_by_one(original, other, count, by_bits);
}

void Difference::add(std::span<const std::byte> original, std::span<const std::byte> other) {
  const size_t size = element_.size();
  for (size_t at = 0; at < original.size(); at += kRunValues * size) {
    add_run(&original[at], &other[at], std::min(kRunValues, (original.size() - at) / size));
  }
}

void Difference::merge(const Difference& other) {
  present_count_ += other.present_count_;
  beyond_count_ += other.beyond_count_;
  missing_changed_count_ += other.missing_changed_count_;
  lowest_ = std::min(lowest_, other.lowest_);
  highest_ = std::max(highest_, other.highest_);
  worst_ = std::max(worst_, other.worst_);
  sum_of_squares_ += other.sum_of_squares_;
  sum_ += other.sum_;
  zeros_changed_count_ += other.zeros_changed_count_;
  became_zero_count_ += other.became_zero_count_;
  became_marked_count_ += other.became_marked_count_;
}

Real Difference::rmse() const {
  return present_count_ > 0 ? std::sqrt(sum_of_squares_ / present_count_) : 0;
}

Real Difference::psnr() const {
  return rmse() > 0 ? 20 * std::log10(range() / rmse()) : std::numeric_limits<Real>::infinity();
}

}  // namespace cubelet::app
