// What was asked of a dataset's error, and what its readers can count on.
#pragma once

#include <fmt/core.h>

#include <cmath>

#include "base/bound.hpp"
#include "base/element.hpp"

namespace cubelet {

// A valid range as numbers.
struct ValidValues {
  ValidValues() = default;
  ValidValues(Element element, const std::optional<ValueRange>& range) {
    if (!range) return;
    lowest = element.value_of(range->lowest).value_or(lowest);
    highest = element.value_of(range->highest).value_or(highest);
  }

  [[nodiscard]] bool holds(Real value) const { return value >= lowest && value <= highest; }

  Real lowest = -HUGE_VALL;
  Real highest = HUGE_VALL;
};

// How far values may be from their originals.
struct Loss {
  double limit = 0;  // in stored units, or a fraction of each magnitude
  bool pointwise = false;

  [[nodiscard]] std::string text() const {
    return fmt::format("{:.6g}{}", limit, pointwise ? " of each value" : "");
  }
};

struct Guarantee {
  Bound bound;
  // In stored units; for a pointwise bound, a fraction of each magnitude.
  double error_limit = 0;
  std::optional<double> psnr;  // reached, where the encoder measured it
  // Each index along this axis has its own range. The limit is then the widest, and the PSNR the
  // least.
  std::optional<size_t> per_axis{};
  std::optional<Loss> total_loss{};       // with that of earlier trips, if there were any
  std::vector<std::string> kept_exact{};  // "what", or "what: why"
  bool unchanged = false;                 // the bound allowed loss, and the coder made no use of it
  std::vector<std::string>
      tightened{};  // "what: why", where the guards ask for more than the bound

  // Integers cannot change by less than 1.
  [[nodiscard]] Loss own_loss(Element element) const {
    const bool pointwise = bound.kind == BoundKind::kPointwise;
    const bool none = unchanged || (element.kind() != 'f' && !pointwise && error_limit < 1);
    return {none ? 0 : error_limit, pointwise};
  }
  // Since the original.
  [[nodiscard]] Loss loss(Element element) const { return total_loss.value_or(own_loss(element)); }
};

}  // namespace cubelet
