// The classes of cells as zstd sections: a little larger than in the side information, and many
// times quicker to write and to read.
#pragma once

#include "bitstream/block_grid.hpp"
#include "bitstream/sections.hpp"

namespace cubelet {

void put_class_lists(Bytes& out, std::span<const BlockCode> blocks, SectionWriter& sections);

void get_class_lists(ByteReader& in, const BlockGrid& grid, std::span<BlockCode> blocks, bool wide,
                     SectionReader& sections, Arena& scratch);

}  // namespace cubelet
