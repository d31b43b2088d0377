// Writes the sealed HDF5 file that `compress` makes of any input.
#pragma once

#include "formats/container.hpp"

namespace cubelet::h5 {

class SourceFile;

void write_compressed_tree(const SourceFile& source, PendingFile& output, const Compressing& job,
                           const Observer& observer);
// A dataset for each entry of a file in another format.
void write_compressed_arrays(const Container& input, PendingFile& output, const Compressing& job);

}  // namespace cubelet::h5
