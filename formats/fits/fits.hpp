// FITS: the images of the primary unit and of all extensions.
#pragma once

#include "formats/anatomy/anatomy.hpp"

namespace cubelet {

const ForeignFormat& fits_format();

}  // namespace cubelet
