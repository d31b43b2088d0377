// Everything in which two HDF5 files differ, but for the values of numeric datasets.
#pragma once

#include "formats/hdf5/source_file.hpp"

namespace cubelet::formats::h5 {

struct TreeDifference {
  std::vector<std::string> differences;  // each names its place, and speaks of the other file
  uint64_t compared_count = 0;           // links and attributes
};

// Compares the user block, links, types, shapes, attributes, comments, fill values and the mappings
// of indirect datasets, and the values of datasets that `is_measured` leaves to it. Only objects of
// the original that `is_wanted` count. How values are stored does not, nor do cubelet's attributes.
TreeDifference compare_trees(const Source& original, const Source& other,
                             const std::function<bool(const Object&)>& is_wanted,
                             const std::function<bool(const Object&)>& is_measured);

}  // namespace cubelet::formats::h5
