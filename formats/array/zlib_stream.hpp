// What HDF5's gzip filter stores.
#pragma once

#include "base/bytes.hpp"

namespace cubelet {

// Room that is enough for any bytes.
size_t zlib_stream_limit(size_t plain_bytes);

// Returns how much of `room` it filled. Noise at the start, as the low bytes of shuffled floats
// are, is stored without a search for matches.
size_t write_zlib_stream(ByteSpan plain, std::span<std::byte> room, int level);

// False unless the stream is sound, and fills `plain` exactly.
bool read_zlib_stream(ByteSpan stream, std::span<std::byte> plain);

}  // namespace cubelet
