// What was asked of a dataset's error, and what its readers can count on.
#pragma once

#include "pipeline/request.hpp"

namespace cubelet::formats {

struct Guarantee {
  Bound bound;
  // In stored units; for a pointwise bound, a fraction of each magnitude.
  double error_limit = 0;
  std::optional<double> psnr;  // reached, where the encoder measured it
};

}  // namespace cubelet::formats
