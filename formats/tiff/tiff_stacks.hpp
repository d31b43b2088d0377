// What the description of a TIFF file's first page says of all its pages.
#pragma once

#include <string_view>

#include "base/element.hpp"

namespace cubelet::tiff {

// The lengths of the axes along which the pages lie, slowest first, as ImageJ, OME-XML or tifffile
// state them. Empty if it says nothing.
Dims stack_lengths(std::string_view description, uint64_t sample_count, uint64_t page_values);

// True if its writer may give a directory to the first page alone, and put the rest after that.
bool may_omit_directories(std::string_view description);

}  // namespace cubelet::tiff
