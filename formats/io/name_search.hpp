// Looking for the names of other files in a file whose structure cannot be read.
#pragma once

#include <set>
#include <string>

#include "formats/io/file.hpp"

namespace cubelet {

// Those of `names` that stand in the file's first or last 32 MiB, followed by a zero byte.
std::set<std::string> names_within(const File& file,
                                   const std::set<std::string, std::less<>>& names);

}  // namespace cubelet
