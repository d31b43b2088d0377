// What the arrays of a restored file have lost. Its format has no place for that, so it is kept in
// an extended attribute, where the file system has those and room for it.
#pragma once

#include "base/guarantee.hpp"
#include "formats/io/file.hpp"

namespace cubelet {

// Little-endian: a hash of the file, and a double for each array, which is negative if it is
// pointwise.
inline constexpr const char* kLossAttribute = "user.cubelet.loss";

// Comes after the last write. There is a loss for each array of numbers, in order.
void attach_losses(const File& file, const std::vector<Loss>& losses);

// Empty unless the file has a note for so many arrays, and the bytes that it had then.
std::vector<Loss> attached_losses(const std::string& path, const File& file, size_t array_count);

}  // namespace cubelet
