// Writes the HDF5 file that `decompress` makes.
#pragma once

#include "formats/container.hpp"

namespace cubelet::h5 {

class SourceFile;

// The whole tree, with each dataset stored as it once was.
void write_restored_tree(const Container& input, const SourceFile& source, PendingFile& output,
                         const Restoring& job, const Observer& observer);
// The job's entries alone. `source` has their attributes, and is null for another format.
void write_extracts(const Container& input, const SourceFile* source, PendingFile& output,
                    const Restoring& job);

}  // namespace cubelet::h5
