// A chunk as HDF5's shuffle and gzip filters store it.
#pragma once

#include "base/bytes.hpp"
#include "base/element.hpp"

namespace cubelet {

inline constexpr unsigned kDeflateLevel = 4;

// `values` are in native byte order, and fill a corner of `count` of the chunk. The rest of it gets
// `pad_bits`.
Bytes deflated_chunk(const Strided& values, const Dims& count, const Dims& chunk, Element element,
                     uint64_t pad_bits);

}  // namespace cubelet
