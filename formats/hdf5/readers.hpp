// The fastest way to read each kind of uncompressed dataset.
#pragma once

#include "formats/array/array.hpp"
#include "formats/hdf5/source_file.hpp"

namespace cubelet::formats::h5 {

// For a numeric dataset that is not made of bricks. `source` must outlive the reader.
std::unique_ptr<ArrayReader> open_reader(const Source& source, const Object& object);

}  // namespace cubelet::formats::h5
