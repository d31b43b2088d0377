// An HDF5 or netCDF-4 file, compressed or not.
#pragma once

#include "formats/container.hpp"

namespace cubelet::h5 {

// Looks for the signature wherever a user block may put it.
bool has_signature(const File& file);

std::unique_ptr<Container> open_container(InputFile input);

// True if threads may each work on files of their own, which takes a thread-safe libhdf5.
bool may_open_files_at_once();
// Comes first on a thread that is to work on a container which another has opened.
void start_thread();
// "1.14.6", as the program finds it when it runs.
std::string library_version();

}  // namespace cubelet::h5
