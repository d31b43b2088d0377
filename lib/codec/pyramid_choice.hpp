// Which bricks are tried as pyramids, after they have been coded as blocks.
#pragma once

#include "codec/engine.hpp"

namespace cubelet {

// `blocks` is what the block coder made of the brick. Returns the share of its bytes that a pyramid
// would have to save, or nothing if none is to be tried.
std::optional<double> saving_for_pyramid(const EncodeJob& brick, const EncodeSettings& settings,
                                         const Outcome& blocks);

// Enough for most pyramids. The margins of thin ones take more.
uint64_t pyramid_pool_bytes(const BrickJob& job, uint64_t bytes_for_each_value);

}  // namespace cubelet
