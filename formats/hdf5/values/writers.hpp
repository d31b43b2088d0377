// The fastest way to write each kind of uncompressed dataset.
#pragma once

#include "base/array.hpp"
#include "formats/hdf5/target_file.hpp"

namespace cubelet::h5 {

// For a new numeric dataset. With `leave_holes`, chunks of nothing but the fill value stay
// unwritten. The target and the dataset must outlive the writer.
std::unique_ptr<ArrayWriter> open_writer(TargetFile& target, const Dataset& dataset,
                                         bool leave_holes);

}  // namespace cubelet::h5
