// Classic netCDF: CDF-1, CDF-2 (64-bit offsets) and CDF-5 (64-bit data).
#pragma once

#include "formats/anatomy/anatomy.hpp"

namespace cubelet {

const ForeignFormat& netcdf3_format();

}  // namespace cubelet
