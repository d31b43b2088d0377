// Copies a whole file, object by object, and lets its caller store some datasets in another way.
#pragma once

#include "formats/hdf5/translation.hpp"
#include "formats/observer.hpp"

namespace cubelet::formats::h5 {

// Returns a new dataset, complete with its attributes, or nothing to have it copied as it is.
using Replacer = std::function<std::optional<Dataset>(const Object&, Translation&)>;

void copy_tree(const Source& source, Target& target, const Replacer& replace,
               const Observer& observer);

}  // namespace cubelet::formats::h5
