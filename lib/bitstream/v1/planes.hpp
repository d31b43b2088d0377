// The sections that hold a bit for each value: masks, and the signs under a pointwise bound.
#pragma once

#include "bitstream/block_grid.hpp"
#include "bitstream/sections.hpp"

namespace cubelet {

// `piece` is kMaskPiece or kNegativePiece. Nothing is stored if no block has it.
void put_planes(Bytes& out, Piece piece, const BlockGrid& grid, std::span<const BlockCode> blocks,
                const std::byte* pieces, SectionWriter& sections);

void get_planes(ByteReader& in, Piece piece, const BlockGrid& grid, std::span<BlockCode> blocks,
                Arena& pieces, SectionReader& sections);

}  // namespace cubelet
