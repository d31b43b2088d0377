// One brick, without a codec. Every call is safe from many threads, and throws Error.
#pragma once

#include "codec/block_counts.hpp"

namespace cubelet {

inline constexpr std::array<const char*, kModeCount> kModeNames = {
    "constant", "wavelet", "basis",    "interpolate", "predict",
    "exact",    "copy",    "verbatim", "turbo",       "pyramid"};

// Any brick, shapeless ones too, as its whole chunk: padded, and in the file's byte order.
Bytes decode_chunk(ByteSpan brick);

// The same brick, but for what a reader of its whole chunk sees past the array's edge.
Bytes with_padding(ByteSpan brick, uint64_t pad_bits);

}  // namespace cubelet
