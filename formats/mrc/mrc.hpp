// MRC and CCP4 maps, by MRC2014 and as IMOD writes them.
#pragma once

#include "formats/anatomy/anatomy.hpp"

namespace cubelet {

const ForeignFormat& mrc_format();

}  // namespace cubelet
