// Decodes the bricks that a region touches.
#pragma once

#include "pipeline/pass.hpp"

namespace cubelet::pipeline {

// What decoding will cost, in the unit of Context::wants_gpu.
inline uint64_t decoding_work(const Layout& layout) {
  return layout.decodes_on_cpu ? 0 : layout.cover().size() / kDecodingSpeedUp;
}

// Into `volume` if the whole is in memory, and else through `io.write`. Returns the bytes fetched.
uint64_t decode_volume(Job& job, const Layout& layout, const DecodeIo& io, const DenseBox* volume);

// Into a `volume` that is in the memory of the job's device, and holds the region's bricks, with no
// look from the host at those. They go by their place in C order, and may be in that memory too.
// False if one is damaged, or is folded otherwise than this release would: decode_volume can then
// tell which.
bool decode_in_one_call(Job& job, const Layout& layout, const DenseBox& volume,
                        const std::function<ByteSpan(uint64_t ordinal)>& brick);

}  // namespace cubelet::pipeline
