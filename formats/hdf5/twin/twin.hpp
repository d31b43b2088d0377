// The HDF5 file that stands for one of another format: a dataset for each array, and the remainder.
#pragma once

#include "formats/anatomy/anatomy.hpp"
#include "formats/container.hpp"

namespace cubelet::h5 {

class SourceFile;
struct Dataset;
struct Object;

// The input has an entry for each of the anatomy's arrays. It is sealed.
void write_twin(const Container& input, const Anatomy& anatomy, const File& remainder,
                PendingFile& output, const Compressing& job);

// The remainder is a dataset, which outlasts other programs' edits. That of a netCDF-4 file follows
// the HDF5 data instead: readers then see no more than the original had, and after an edit, which
// cuts it off, the old header cannot come back.
bool is_remainder(const Object& object, const Dataset& dataset);
std::optional<Remainder> remainder_in(const SourceFile& source, const Object* dataset);

}  // namespace cubelet::h5
