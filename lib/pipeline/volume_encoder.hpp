// Encodes a volume to any kind of bound.
#pragma once

#include "pipeline/trials.hpp"

namespace cubelet::pipeline {

// Throws Error (kInvalidArgument).
void check_settings(const Settings& settings, Type type);

// What encoding will cost, in the unit of Context::wants_gpu.
uint64_t encoding_work(const Layout& layout, const Settings& settings);

// `overhead_bytes` is what the caller adds to the bricks, and counts toward a ratio.
CodecReport encode_volume(Job& job, Source& source, const Settings& settings,
                          uint64_t overhead_bytes, const PutBrick& put);

}  // namespace cubelet::pipeline
