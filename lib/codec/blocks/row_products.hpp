// The normal equations of a fit: sums of the products of each two terms, over weighed rows.
//
//   sum_products<kTerms>(count, bundle_of, products)    of the first kTerms terms, a multiple of 8,
//       in the WeighedBundles bundle_of(0) to bundle_of(count - 1)
//
// Every Team that has this adds in one order. Terms are weighed in float. Bundle b goes to group
// b % kProductGroups. A group takes its bundles in turn and their rows by row_in_turn, each with
// one FMA in double. Then the groups are added in order.
#pragma once

#include "codec/blocks/block.hpp"

namespace cubelet {

inline constexpr int kBundleRows = 16;
inline constexpr int kProductGroups = 4;

struct alignas(16) RowBundle {
  float terms[kMaxTaps][kBundleRows];
};

struct WeighedBundle {
  const RowBundle* rows;
  const float* weights;  // aligned to 16
};

using Square = double[kMaxTaps][kMaxTaps];

CUBELET_HOST_DEVICE int row_in_turn(int turn) { return turn % 4 * 4 + turn / 4; }

}  // namespace cubelet
