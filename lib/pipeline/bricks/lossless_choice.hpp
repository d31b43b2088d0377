// Whether an array that has been coded with loss should be coded without.
#pragma once

#include "pipeline/bricks/brick_samples.hpp"

namespace cubelet::pipeline {

// The most bytes at which lossless coding is the better: no more than `lossy` took, or a little
// more for labels. Nothing unless samples make that likely. Ordinary floats are not even sampled.
std::optional<uint64_t> lossless_allowance(const BrickSamples& samples, const BrickChunk& chunk,
                                           const Profile& profile, const CodecReport& lossy);

}  // namespace cubelet::pipeline
