// NIfTI-1 and NIfTI-2, in one file.
#pragma once

#include "formats/anatomy/anatomy.hpp"

namespace cubelet {

const ForeignFormat& nifti_format();

}  // namespace cubelet
