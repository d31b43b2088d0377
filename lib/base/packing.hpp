// Values that readers multiply by `scale_factor`, and add `add_offset` to, in rounded arithmetic.
#pragma once

#include "base/element.hpp"

namespace cubelet {

struct Packing {
  Real scale = 1;  // both as magnitudes
  Real offset = 0;
  bool single_precision = false;  // either attribute is no wider than float32

  // How much a reader's rounding can add to the difference of two stored values that are no larger
  // than `magnitude`, in stored units.
  [[nodiscard]] double slack(Element element, Real magnitude) const;
  // The bound on stored values that keeps this pointwise bound. There is none with an offset.
  [[nodiscard]] double stored_fraction(Element element, double fraction) const;
  // An absolute bound in stored units, rounded toward zero, with no slack taken off yet.
  [[nodiscard]] double stored_bound(double bound) const;
};

}  // namespace cubelet
