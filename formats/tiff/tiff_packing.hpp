// Arrays of compressed strips and tiles.
#pragma once

#include "base/array.hpp"
#include "formats/anatomy/placement.hpp"
#include "formats/tiff/strip_coder.hpp"

namespace cubelet::tiff {

// An array's notes are its compression, its predictor and the samples of a pixel in a cell, and
// then for each page where the entries of its cells' offsets and sizes lie.
std::unique_ptr<ArrayReader> packed_reader(const File& file, const Placement& array);

// All other bytes keep their places for now, since unknown tags may point at them. So the cells go
// where the old ones were, and those that find no room there go to the file's end.
void write_packed(File& file, const Placement& array, ArrayReader& values);

}  // namespace cubelet::tiff
