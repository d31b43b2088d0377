// The shapes that the work is cut into: bricks, slabs of whole bricks, and pieces of whole
// source chunks.
#pragma once

#include "pipeline/layout.hpp"

namespace cubelet::pipeline {

// The most host memory that values may take; coders and callbacks need the rest.
inline uint64_t host_slab_budget(uint64_t memory_bytes) { return memory_bytes / 16 * 9; }

// How many frames a brick should have along an axis of this length, so that the last has about as
// many.
uint64_t choose_frame_count(uint64_t length);

// Reads all of the layout but its brick.
Index choose_brick(const Layout& layout, uint64_t memory_bytes, uint64_t frame_count = 1);

// The blocks that a coder meets in a whole stack, with thin bricks folded. Time follows this.
uint64_t folded_block_count(const Index& volume, const Index& brick);

// The slab that splits the fewest source chunks and rows within the budget, and is no larger than
// that needs. It is one brick at least. The thread count plays no part, since bricks leave slab by
// slab. A GPU or another process wants `batch_values` at once; this process's cores do not.
Index choose_slab(const Layout& layout, uint64_t budget_bytes,
                  std::optional<uint64_t> batch_values = {});

// Cuts an area between source chunks, into pieces of at most `piece_bytes` or one source chunk.
Grid cut_pieces(const Layout& layout, const Box& area, uint64_t piece_bytes);

}  // namespace cubelet::pipeline
