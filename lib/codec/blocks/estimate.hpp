// What codes will cost. Costs are whole numbers, so that their sums do not depend on their order
// and every back end makes the same choices.
#pragma once

#include "codec/blocks/block.hpp"
#include "codec/blocks/logarithm.hpp"

namespace cubelet {

using Cost = int64_t;
inline constexpr int kBitCost = 16;
inline constexpr Cost kUnaffordable = Cost{1} << 40;

// Where no bound is kept, a squared unit of error weighs as much as this many bits: the slope of a
// uniform quantiser whose step is two units.
inline constexpr double kBitsForSquaredUnit = 2.16;

CUBELET_HOST_DEVICE int log_size(float code) { return coarse_log2(1.0F + absolute(code)); }

// Bits for each code, sign included, if magnitudes are geometric about `mean`.
CUBELET_HOST_DEVICE float bits_per_code(float mean) {
  const float m = min(mean, 32.0F);  // past that, the difference below loses its precision
  const float magnitude = rough_log2(1 + mean) + m * rough_log2(1 + 1 / (m + 1e-9F));
  return magnitude + m / (1 + m);
}

// What the mean magnitude would be without a few outliers, from the mean of log_size.
CUBELET_HOST_DEVICE float mean_from_logs(float mean_log) { return coarse_exp2(mean_log) - 1; }

CUBELET_HOST_DEVICE Cost sparse_list_cost(int entries, int places, float bits_each) {
  if (entries == 0) return 0;
  const auto n = static_cast<float>(entries);
  const float position = rough_log2(static_cast<float>(places) / n) + 1.5F;
  return static_cast<Cost>(n * (position + bits_each) * kBitCost);
}

}  // namespace cubelet
