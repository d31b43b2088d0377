// Writes the HDF5 files that `compress` and `decompress` make of any input.
#pragma once

#include "formats/container.hpp"

namespace cubelet::h5 {

class SourceFile;

void write_compressed_tree(const SourceFile& source, PendingFile& output, const Compressing& job,
                           const Observer& observer);
// A dataset for each entry of a file in another format.
void write_compressed_arrays(const Container& input, PendingFile& output, const Compressing& job);

// The whole tree, with each dataset stored as it once was.
void write_restored_tree(const Container& input, const SourceFile& source, PendingFile& output,
                         const Restoring& job, const Observer& observer);
// The job's entries alone. `source` has their attributes, and is null for another format.
void write_extracts(const Container& input, const SourceFile* source, PendingFile& output,
                    const Restoring& job);

}  // namespace cubelet::h5
