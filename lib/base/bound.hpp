// The kinds of error bound, and the one check of their values.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string_view>

namespace cubelet {

// The numbers are part of the C API.
enum class BoundKind { kLossless, kAbs, kRel, kPointwise, kPsnr, kRatio };

inline constexpr std::array<const char*, 6> kBoundNames = {"lossless",  "abs",  "rel",
                                                           "pointwise", "psnr", "ratio"};

inline std::optional<BoundKind> bound_kind_named(std::string_view name) {
  const auto* found = std::find(kBoundNames.begin(), kBoundNames.end(), name);
  if (found == kBoundNames.end()) return std::nullopt;
  return static_cast<BoundKind>(found - kBoundNames.begin());
}

struct Bound {
  BoundKind kind = BoundKind::kLossless;
  double value = 0;

  [[nodiscard]] const char* name() const { return kBoundNames.at(static_cast<size_t>(kind)); }
  [[nodiscard]] bool is_searched() const {
    return kind == BoundKind::kPsnr || kind == BoundKind::kRatio;
  }
  // What the value would have to be, as in "a ratio of 1 or more". Null if it is that.
  [[nodiscard]] const char* unmet_need() const {
    using enum BoundKind;
    if (kind == kLossless) return nullptr;
    if (!std::isfinite(value)) return "a finite number";
    if (kind == kRatio && value < 1) return "a ratio of 1 or more";
    if (kind == kPsnr && value <= 0) return "a number of decibels above 0";
    if (value < 0) return "a bound of 0 or more";
    const bool is_fraction = kind == kRel || kind == kPointwise;
    return is_fraction && value >= 1 ? "a fraction below 1, such as 0.001" : nullptr;
  }
};

// The bits, zero-extended, of two finite values. Both belong to the range.
struct ValueRange {
  uint64_t lowest = 0;
  uint64_t highest = 0;

  friend bool operator==(const ValueRange&, const ValueRange&) = default;
};

}  // namespace cubelet
