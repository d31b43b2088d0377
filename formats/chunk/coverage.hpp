// How much of a chunk has been written, judged by where it is still blank. A wrong judgement costs
// size, never accuracy.
#pragma once

#include "formats/chunk/chunk_format.hpp"

namespace cubelet {

struct Coverage {
  Index extent;  // beyond this first corner, every value is `blank_bits`
  uint64_t blank_bits = 0;
  bool has_blank_planes = false;  // within the extent
  bool partial = false;           // more is likely to be written
};

// `values` are in native byte order. A blank is 0, not finite, or one of `fills`.
// Nobody tells a filter the array's shape, so blank last planes are taken to lie past its edge. A
// thin part is more often a first slice, unless `expects_edge` is set.
Coverage coverage_of(const ChunkFormat& format, ByteSpan values, const std::vector<uint64_t>& fills,
                     bool expects_edge);

}  // namespace cubelet
