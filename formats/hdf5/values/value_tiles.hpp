// Reads values of any type through libhdf5, a bounded amount at a time.
#pragma once

#include "formats/hdf5/source_file.hpp"

namespace cubelet::h5 {

// Dense values of the dataset's own type. They, and what they point to, last as long as the call.
using VisitValues = std::function<void(const Slab& part, std::byte* values)>;

// Visits `slab` in parts whose strings and sequences take a few megabytes. Throws Failure for a
// single value that is larger than the source's `piece_limit`.
void read_in_parts(const SourceFile& source, const Dataset& dataset, const Slab& slab,
                   const VisitValues& visit);

}  // namespace cubelet::h5
