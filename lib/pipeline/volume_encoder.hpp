// Encodes a volume to any kind of bound.
#pragma once

#include "pipeline/trials.hpp"

namespace cubelet::pipeline {

// Throws Failure (CUBELET_INVALID_ARGUMENT).
void check_settings(const cubelet_settings& settings, Type type);

// What encoding will cost, in the unit of Context::wants_gpu.
uint64_t encoding_work(const Layout& layout, const cubelet_settings& settings);

// `overhead_bytes` is what the caller adds to the bricks, and counts toward a ratio.
cubelet_report encode_volume(Job& job, Source& source, const cubelet_settings& settings,
                             uint64_t overhead_bytes, const PutBrick& put);

}  // namespace cubelet::pipeline
