// HDF5's `set_local`: tells the filter of a new dataset's type, chunk and fill value.
#pragma once

#include <H5Ipublic.h>

namespace cubelet::h5 {

// `caller` is an address within the libhdf5 that owns the identifiers: a process can hold several.
// Throws Error if the dataset cannot be written to the bound that its filter asks for.
void complete_filter_settings(const void* caller, hid_t creation_list, hid_t type);

}  // namespace cubelet::h5
