// Rounds the new values of a chunk that is written in parts, as far as the guards allow.
#pragma once

#include "formats/chunk/read_history.hpp"

namespace cubelet {

// `values` are in native byte order. Those that are carried, or lie on the lattice, stay as they
// are. No other leaves the range of the chunk's values.
void round_new_values(const ChunkFormat& format, const ReadHistory::Carried& carried,
                      Bytes& values);

}  // namespace cubelet
