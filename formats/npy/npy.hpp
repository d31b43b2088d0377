// The header of NumPy's .npy files.
#pragma once

#include <string>
#include <string_view>

#include "formats/array/flat.hpp"

namespace cubelet {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
inline constexpr size_t kMaxNpyHeaderBytes = 1 << 16;

// `bytes` is the start of a file, of any length. Throws Failure for anything but the header of an
// array of one of cubelet's types.
FlatLayout parse_npy_header(std::string_view bytes);

// For C order. The values follow it directly.
std::string npy_header(Element element, const Dims& shape);

}  // namespace cubelet
