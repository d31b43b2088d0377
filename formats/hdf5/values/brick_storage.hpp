// A compressed dataset and its bricks. docs/filter.md gives the filter's
// settings. They only guide a reader: each brick describes itself.
#pragma once

#include "formats/hdf5/source_file.hpp"

namespace cubelet::h5 {

DatasetStorage brick_storage(const BrickChunk& chunk, Element element);

// With shuffle and gzip, which every reader has.
DatasetStorage deflated_storage(const Dims& chunk, Element element);

// These are for compressed datasets.
Fold fold_of(const Dataset& bricks);
// The source and the codec must outlive the result.
std::unique_ptr<BrickArray> open_bricks(const SourceFile& source, Dataset bricks,
                                        const Codec& codec);

}  // namespace cubelet::h5
