#include "guards/earlier_loss.hpp"

#include <cfloat>

namespace cubelet {
namespace {

double rounded_up(Real value) {
  const auto rounded = static_cast<double>(std::min<Real>(value, DBL_MAX));
  return rounded < value && rounded < DBL_MAX ? std::nextafter(rounded, DBL_MAX) : rounded;
}

Real as_absolute(Loss earlier, Real magnitude) {
  if (!earlier.pointwise) return earlier.limit;
  return earlier.limit < 1 ? earlier.limit * magnitude / (1 - Real{earlier.limit}) : DBL_MAX;
}

}  // namespace

double limit_left(Loss asked, Loss earlier, Real magnitude) {
  // An absolute loss may have been all of a small value.
  if (asked.pointwise && !earlier.pointwise) return 0;
  const Real left = asked.pointwise
                        ? (Real{asked.limit} - earlier.limit) / (1 + Real{earlier.limit})
                        : asked.limit - as_absolute(earlier, magnitude);
  if (left <= 0) return 0;
  const auto rounded = static_cast<double>(left);
  return rounded > left || asked.pointwise ? std::nextafter(rounded, 0.0) : rounded;
}

Loss total_of(Loss earlier, Loss added, Real magnitude) {
  if (added.limit == 0) return earlier;
  const Real before = earlier.limit;
  if (earlier.pointwise && added.pointwise) {
    return {rounded_up(before + added.limit + before * added.limit), true};
  }
  const Real now = added.limit * (added.pointwise ? magnitude : 1);
  return {rounded_up(as_absolute(earlier, magnitude) + now), false};
}

}  // namespace cubelet
