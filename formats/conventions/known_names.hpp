// What a dataset's path says of its values, where no attribute does.
#pragma once

#include <string>

#include "formats/conventions/attribute_set.hpp"

namespace cubelet {

inline constexpr const char* kFlags = "flags or codes";
inline constexpr const char* kCoordinates = "coordinates";
inline constexpr const char* kGrid = "it describes the grid";
inline constexpr const char* kIds = "ids or indices";
inline constexpr const char* kLabels = "labels or a mask";

// One of the reasons above, or null. It knows the names of CGNS, NEMO, WRF, MPAS, SCRIP and ESMF,
// and words such as "id" and "label" in any name.
const char* why_name_is_exact(const std::string& path, Element element,
                              const AttributeSet& attributes);

}  // namespace cubelet
