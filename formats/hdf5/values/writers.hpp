// The fastest way to write each kind of uncompressed dataset.
#pragma once

#include "base/array.hpp"
#include "formats/hdf5/target_file.hpp"

namespace cubelet::h5 {

// Has `fill` write a new numeric dataset. With `leave_holes`, chunks of nothing but the fill value
// stay unwritten.
void fill_dataset(TargetFile& target, const Dataset& dataset, bool leave_holes,
                  const std::function<void(ArrayWriter&)>& fill);

}  // namespace cubelet::h5
