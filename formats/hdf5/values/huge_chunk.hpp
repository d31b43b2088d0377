// Undoing gzip and shuffle as a chunk is read, so that only its values are ever held.
#pragma once

#include "formats/hdf5/values/chunks.hpp"

namespace cubelet::h5 {

// For a dataset that ChunkCoder handles. `values` has the size of a chunk. Returns false, having
// done nothing, if the chunk has other filters or its place in the file is not known.
bool stream_chunk(const SourceFile& source, const Dataset& dataset, const Chunks& chunks,
                  const Dims& corner, std::span<std::byte> values);

}  // namespace cubelet::h5
