// The fastest way to read each kind of uncompressed dataset.
#pragma once

#include "base/array.hpp"
#include "formats/hdf5/source_file.hpp"

namespace cubelet::h5 {

// For a numeric dataset that is not made of bricks. `source` must outlive the reader.
std::unique_ptr<ArrayReader> open_reader(const SourceFile& source, const Object& object);

}  // namespace cubelet::h5
