#include "app/jobs/advice/activity.hpp"

#include <cmath>

namespace cubelet::app {
namespace {

// What even a constant block takes for each value.
constexpr double kLeastBits = 0.002;

}  // namespace

void Activity::add(const Dims& count, const std::byte* dense, size_t value_size,
                   const ValueOf& value_of) {
  const uint64_t length = count[axis_];
  const uint64_t row_count = product(count) / length;
  const uint64_t pitch = Strided::dense(nullptr, count, 1).pitch_bytes[axis_];
  std::map<int, uint64_t> found;
  uint64_t tried = 0;
  for (const uint64_t row : spread_numbers(1 + (row_count - 1) / row_step_, row_count)) {
    const std::byte* first = dense + (row / pitch * pitch * length + row % pitch) * value_size;
    Real before[2] = {};
    for (uint64_t i = 0; i < length; ++i) {
      const Real value = value_of(first + i * pitch * value_size);
      const Real bend = value - 2 * before[1] + before[0];
      before[0] = before[1];
      before[1] = value;
      if (i % run_ < 2) continue;
      ++tried;
      if (std::isnormal(bend)) ++found[std::ilogb(bend)];
    }
  }
  if (tried == 0) return;
  const auto values = static_cast<double>(product(count));
  value_count_ += values;
  has_rows_ = true;
  for (const auto& [exponent, times] : found) {
    counts_[exponent] += values * static_cast<double>(times) / static_cast<double>(tried);
  }
}

std::optional<double> Activity::cost(Real bound) const {
  if (!has_rows_) return std::nullopt;
  Real bits = 0;
  for (const auto& [exponent, count] : counts_) {
    bits += count * std::log2(1 + std::ldexp(Real{1}, exponent) / bound);
  }
  return kLeastBits + static_cast<double>(bits / value_count_);
}

}  // namespace cubelet::app
