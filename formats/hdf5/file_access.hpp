// How libhdf5 reaches the files that cubelet also reads and writes by offset.
#pragma once

#include "formats/hdf5/handle.hpp"

namespace cubelet::formats::h5 {

// The settings that files are opened and created with.
Handle file_access_list();

// The descriptor behind an open file. It is marked so that it, and the file's lock and disk space,
// do not pass to a program that this one starts.
int claim_descriptor(hid_t file);

}  // namespace cubelet::formats::h5
