// From a block's codes to its work values.
#pragma once

#include "bitstream/v1/v1_basis.hpp"

namespace cubelet::v1 {

// An exact block has no work values, and gets its integers in `codes`. `bases` are by slot.
template <class Real>
void reconstruct_tile(const Block& block, const Synthesis<Real>* bases, Tile<Real>& tile);

}  // namespace cubelet::v1
