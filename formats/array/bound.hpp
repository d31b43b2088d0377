// What was asked of a dataset's error, and what its readers can count on.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "api/cubelet.h"

namespace cubelet::formats {

// In the order of cubelet_bound_kind.
inline constexpr std::array<const char*, 6> kBoundNames = {"lossless",  "abs",  "rel",
                                                           "pointwise", "psnr", "ratio"};

inline std::optional<cubelet_bound_kind> bound_kind_named(std::string_view name) {
  const auto* found = std::find(kBoundNames.begin(), kBoundNames.end(), name);
  if (found == kBoundNames.end()) return std::nullopt;
  return static_cast<cubelet_bound_kind>(found - kBoundNames.begin());
}

struct Bound {
  cubelet_bound_kind kind = CUBELET_LOSSLESS;
  double value = 0;

  [[nodiscard]] const char* name() const { return kBoundNames.at(kind); }
};

struct Guarantee {
  Bound bound;
  // In stored units; for a pointwise bound, a fraction of each magnitude.
  double error_limit = 0;
  std::optional<double> psnr;  // reached, where the encoder measured it
};

}  // namespace cubelet::formats
