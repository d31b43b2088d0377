// The one path beneath every way in: profile, decide, encode.
#pragma once

#include "pipeline/bricks/brick_samples.hpp"
#include "pipeline/value_source.hpp"

namespace cubelet::pipeline {

// Nothing if the sink gives up.
std::optional<EncodeReport> run_path(Source& source, const SampleSource& samples,
                                     const Request& request, BrickSink& sink);

}  // namespace cubelet::pipeline
