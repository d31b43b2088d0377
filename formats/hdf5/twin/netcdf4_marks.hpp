// Attributes and dimensions, as netCDF-4 stores them in HDF5.
#pragma once

#include "formats/anatomy/anatomy.hpp"
#include "formats/hdf5/target_file.hpp"

namespace cubelet::h5 {

// Leaves out those whose names HDF5's scales, netCDF-4 or cubelet's record need.
void write_annotations(hid_t object, const std::vector<Annotation>& annotations);

// Makes a scale of each named axis, and ties the arrays' datasets to them. Those exist.
void write_dimensions(TargetFile& target, const Anatomy& anatomy);

}  // namespace cubelet::h5
