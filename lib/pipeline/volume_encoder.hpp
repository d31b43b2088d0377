// Carries out a decision, with a search if it is on a PSNR or a ratio.
#pragma once

#include "guards/decision.hpp"
#include "pipeline/value_source.hpp"

namespace cubelet::pipeline {

// What encoding will cost, in the unit of Context::wants_gpu.
uint64_t encoding_work(const Layout& layout, Bound bound, Speed speed);

// Nothing if the source was stopped, as it is when the sink gives up.
std::optional<CodecReport> encode(Source& source, const Decision& decision, BrickSink& sink);

}  // namespace cubelet::pipeline
