// A file that is one run of values: .npy, or raw.
#pragma once

#include "formats/container.hpp"

namespace cubelet {

// Throws Failure, with `remedy`, unless the values end where the file does.
std::unique_ptr<Container> open_flat(InputFile input, const FlatLayout& layout, const char* remedy);

}  // namespace cubelet
