// Decodes the bricks that a region touches.
#pragma once

#include "pipeline/pass.hpp"

namespace cubelet::pipeline {

// What decoding will cost, in the unit of Context::wants_gpu.
inline uint64_t decoding_work(const Layout& layout) { return layout.cover().size() / 4; }

// Into `volume` if the whole is in memory, and else through `io.write`. Returns the bytes fetched.
uint64_t decode_volume(Job& job, const Layout& layout, const DecodeIo& io, const DenseBox* volume);

}  // namespace cubelet::pipeline
