// The sections that hold packed cells: each is one piece of every block, end to end.
#pragma once

#include "bitstream/block_grid.hpp"
#include "bitstream/sections.hpp"

namespace cubelet {

void put_cell_streams(Bytes& out, std::span<const BlockCode> blocks, const std::byte* pieces,
                      bool wide, SectionWriter& sections, Bytes& scratch);

// Finds each block's pieces from its classes, and checks that all of them are there, so that a
// back end can unpack them without looking.
void get_cell_streams(ByteReader& in, const BlockGrid& grid, std::span<BlockCode> blocks,
                      Arena& pieces, bool wide, SectionReader& sections, Arena& scratch);

}  // namespace cubelet
