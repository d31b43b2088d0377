// Whether an array that has been coded with loss should be coded without.
#pragma once

#include "pipeline/bricks/brick_samples.hpp"

namespace cubelet::pipeline {

// True if samples make it likely that lossless coding takes no more bytes than `lossy` did.
// Ordinary floats are not even sampled.
bool lossless_may_be_smaller(const BrickSamples& samples, const BrickChunk& chunk,
                             const Profile& profile, const CodecReport& lossy);

}  // namespace cubelet::pipeline
