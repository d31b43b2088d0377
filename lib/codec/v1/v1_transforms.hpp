// From a block's codes to its work values.
#pragma once

#include "codec/v1/v1_basis.hpp"

namespace cubelet::v1 {

// An exact block has no work values, and gets its integers in `codes`. `bases` are by slot.
template <class Real>
void reconstruct_tile(const V1Block& block, const Synthesis<Real>* bases, V1Tile<Real>& tile);

}  // namespace cubelet::v1
