// One chunk to one brick, within a bound that holds however often the chunk is rewritten.
#pragma once

#include "formats/chunk/brick_origins.hpp"
#include "formats/chunk/read_history.hpp"

namespace cubelet {

// A whole chunk of new values is coded as the command would code it. In any other, the new values
// are rounded to the lattice, and all are coded exactly. `history` must have been told of every
// decoded chunk from which this one may have been made. A chunk that `origins` knows
// spends only what is left of the bound, or gets its old brick. Works on the calling thread alone.
Bytes encode_chunk(const ChunkFormat& format, ByteSpan chunk, const ReadHistory& history,
                   const BrickOrigins& origins);

}  // namespace cubelet
