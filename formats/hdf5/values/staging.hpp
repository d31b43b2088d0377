// Moves slabs through libhdf5, for the layouts and filters that only it knows.
#pragma once

#include <functional>

#include "formats/hdf5/library/dataset.hpp"

namespace cubelet::h5 {

// The dataset's chunk, or a single value.
Dims chunk_of(const Dataset& dataset);

// Both take the library's lock for a few megabytes at a time.
void read_staged(const Dataset& dataset, const Slab& slab, const Strided& values,
                 const std::function<void(const Slab& part, void* stage)>& read);
void write_staged(const Dataset& dataset, const Slab& slab, const Strided& values);

}  // namespace cubelet::h5
