// Puts a file of another format together again, from the HDF5 file that stands for it.
#pragma once

#include "formats/container.hpp"
#include "formats/foreign/skeleton.hpp"

namespace cubelet {

// The job's entries are the archive's compressed ones. `output` is empty, and the folder has room
// for temporary files.
// Returns what each array may have lost.
std::vector<Loss> reassemble(const Container& archive, const Skeleton& skeleton,
                             const ForeignFormat& format, const Restoring& job, File& output,
                             const std::string& folder);

}  // namespace cubelet
