// The range-coded part of a brick: block headers, cell classes and bases.
#pragma once

#include "bitstream/basis.hpp"
#include "bitstream/block_grid.hpp"
#include "bitstream/bytes.hpp"
#include "core/value_map.hpp"

namespace cubelet {

using Rotations = std::array<Rotation, BlockGrid::kBases>;

// The sizes of a block's lists of corrections and exact values are side information too.
Bytes write_side_info(const ValueMap& map, const BlockGrid& grid, std::span<BlockCode> blocks,
                      Rotations& rotations);

// `blocks` starts out default-constructed. Throws Error if a field is out of range.
void read_side_info(ByteSpan bytes, const ValueMap& map, const BlockGrid& grid,
                    std::span<BlockCode> blocks, Rotations& rotations);

}  // namespace cubelet
