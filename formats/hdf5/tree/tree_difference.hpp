// Everything in which two HDF5 files differ, but for the values of numeric datasets.
#pragma once

#include "formats/container.hpp"
#include "formats/hdf5/source_file.hpp"

namespace cubelet::h5 {

// Compares the user block, links, types, shapes, attributes, comments, fill values and the mappings
// of indirect datasets, and the values of datasets that `is_measured` leaves to it. Only objects of
// the original that `is_wanted` count. How values are stored does not, nor do cubelet's attributes.
StructureDifference compare_trees(const SourceFile& original, const SourceFile& other,
                                  const std::function<bool(const Object&)>& is_wanted,
                                  const std::function<bool(const Object&)>& is_measured);

}  // namespace cubelet::h5
