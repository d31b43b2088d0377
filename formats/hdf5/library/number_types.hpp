// HDF5's types for the numbers that cubelet compresses.
#pragma once

#include "base/element.hpp"
#include "formats/hdf5/library/handle.hpp"

namespace cubelet::h5 {

inline constexpr size_t kLargestNumberBytes = 16;  // a complex double

// Nothing unless the type is an integer, an IEEE float, or a complex value made of two of them.
std::optional<Element> element_of(hid_t type);
// Complex values become the compound that h5py writes.
Handle type_of(Element element);

}  // namespace cubelet::h5
