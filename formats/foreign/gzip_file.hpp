// Whole files under gzip, such as .nii.gz.
#pragma once

#include "formats/io/file.hpp"

namespace cubelet {

bool has_gzip_mark(std::string_view head);

// As many of the first `count` bytes as can be had.
std::string inflated_head(const File& packed, uint64_t count);

// Fills the empty file `plain`, and returns a header to pack it with again: its own, with its name
// and time, if that says nothing of the packed bytes. Throws Failure for damage.
std::string inflate_file(const File& packed, File& plain);

// Without a header, it gets the smallest.
void deflate_file(const File& plain, std::string header, File& packed);

}  // namespace cubelet
