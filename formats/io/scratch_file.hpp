// Room on a disk for what is too large for memory.
#pragma once

#include "formats/io/file.hpp"

namespace cubelet {

// An empty file without a name, which goes when it is closed. The folder ends with a slash.
File scratch_file_in(const std::string& folder);

// TMPDIR, or else /tmp/.
std::string temporary_folder();

}  // namespace cubelet
