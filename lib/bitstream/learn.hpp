// From a Gram matrix to the rotation of the DCT that is worth storing.
#pragma once

#include "bitstream/basis.hpp"
#include "core/gram.hpp"

namespace cubelet {

// `scale` is how many blocks will use the basis for each one that was sampled.
Rotation learn_rotation(const Gram& gram, int order, double scale);

}  // namespace cubelet
