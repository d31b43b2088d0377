// Finds about how many bytes small arrays take as blocks, each in a fold of its own.
#pragma once

#include "base/fold.hpp"
#include "base/sample.hpp"
#include "guards/decision.hpp"
#include "pipeline/job.hpp"

namespace cubelet::pipeline {

struct SizeTrial {
  Sample& values;
  Fold fold;
};

// The decision's bound is absolute, pointwise or lossless, and it has no levels. One trial is too
// small to fill a GPU, so there all make one batch.
std::vector<uint64_t> trial_sizes(Job& job, std::span<const SizeTrial> trials,
                                  const Decision& decision, int thread_count);

}  // namespace cubelet::pipeline
