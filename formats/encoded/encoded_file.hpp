// A file that holds what `encode` gave, in Python or in C.
#pragma once

#include "formats/container.hpp"

namespace cubelet {

// Checks the headers and the indices of bricks.
std::unique_ptr<Container> open_encoded(InputFile input);

}  // namespace cubelet
