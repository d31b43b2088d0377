// How many of a brick's blocks each mode has coded.
#pragma once

#include <array>

#include "codec/brick.hpp"

namespace cubelet {

// The block modes, in their order, and then verbatim, turbo and pyramid.
inline constexpr int kModeCount = 10;

// It checks the checksum first, and throws Error (kDamaged, kNewerFormat).
std::array<uint64_t, kModeCount> count_blocks_by_mode(ByteSpan bytes);

}  // namespace cubelet
