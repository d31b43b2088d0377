// What the header of a compressed dataset says of its bricks. docs/filter.md gives the filter's
// settings. They only guide a reader: each brick describes itself.
#pragma once

#include "base/fold.hpp"
#include "formats/hdf5/library/dataset.hpp"

namespace cubelet::h5 {

DatasetStorage brick_storage(const BrickChunk& chunk, Element element);

// These are for compressed datasets.
Fold fold_of(const Dataset& bricks);
// True if it was made for bricks of format version 1, which a GPU does not decode.
bool decodes_on_cpu(const Dataset& bricks);

}  // namespace cubelet::h5
