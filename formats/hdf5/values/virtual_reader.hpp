// The values of a virtual dataset.
#pragma once

#include <memory>

#include "base/array.hpp"
#include "formats/hdf5/source_file.hpp"

namespace cubelet::h5 {

// libhdf5 keeps every source open, and reads one that it cannot open as fill values. So the sources
// are read here, a few at a time, and each that cannot be read is a Failure.
std::unique_ptr<ArrayReader> virtual_reader(const SourceFile& source, Dataset dataset);

}  // namespace cubelet::h5
