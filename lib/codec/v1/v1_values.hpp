// From a tile to the stored values of its block.
#pragma once

#include "codec/v1/v1_block.hpp"

namespace cubelet::v1 {

// Writes the work values, or an exact block's integers.
template <class Real>
void store_tile(const V1Block& block, const V1Scale& scale, const V1Tile<Real>& tile,
                const View& values);

// Writes `bits` where the mask is set, or everywhere if there is none.
void store_pattern(uint64_t bits, const BitRows* mask, const View& values);

}  // namespace cubelet::v1
