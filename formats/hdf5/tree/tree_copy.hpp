// Copies a whole file, object by object, and lets its caller store some datasets in another way.
#pragma once

#include "base/observer.hpp"
#include "formats/hdf5/tree/translation.hpp"

namespace cubelet::h5 {

// Gives a new dataset its place in the tree, and all of the original's attributes but cubelet's
// own. It comes before any value is written, so that a file that is cut short can still be opened.
using Adopter = std::function<void(const Dataset& replacement)>;

// Returns true if it made a replacement. If not, the dataset is copied as it is, and any that it
// began is dropped.
using Replacer = std::function<bool(const Object&, Translation&, const Adopter&)>;

void copy_tree(const SourceFile& source, TargetFile& target, const Replacer& replace,
               const Observer& observer);

}  // namespace cubelet::h5
