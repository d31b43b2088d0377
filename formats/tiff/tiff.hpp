// TIFF and BigTIFF, with the stacks of ImageJ, OME, MetaMorph and tifffile.
#pragma once

#include "formats/anatomy/anatomy.hpp"

namespace cubelet {

const ForeignFormat& tiff_format();

}  // namespace cubelet
