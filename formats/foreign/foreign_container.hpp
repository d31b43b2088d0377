// A file of any format that has an anatomy.
#pragma once

#include "formats/anatomy/anatomy.hpp"
#include "formats/container.hpp"

namespace cubelet {

// One that `is_gzip` is inflated into a temporary file first.
std::unique_ptr<Container> open_foreign(InputFile input, const ForeignFormat& format, bool is_gzip);

}  // namespace cubelet
