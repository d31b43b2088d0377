// The values of a dataset that keeps them in raw files of their own.
#pragma once

#include "base/array.hpp"
#include "formats/hdf5/source_file.hpp"

namespace cubelet::h5 {

// libhdf5 would seek the files from the working folder. It can be given another, but from 1.12 on
// it then refuses to list the dataset's attributes. So they are read here, where FileLink finds
// them.
std::unique_ptr<ArrayReader> external_reader(const SourceFile& source, const Dataset& dataset);

}  // namespace cubelet::h5
