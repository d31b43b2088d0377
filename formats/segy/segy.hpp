// SEG-Y, revisions 0 to 2, with traces of one length.
#pragma once

#include "formats/anatomy/anatomy.hpp"

namespace cubelet {

const ForeignFormat& segy_format();

}  // namespace cubelet
