// Finds about how many bytes small arrays take as blocks, each in a fold of its own.
#pragma once

#include "base/array.hpp"
#include "base/fold.hpp"
#include "guards/decision.hpp"
#include "pipeline/job.hpp"

namespace cubelet::pipeline {

struct SizeTrial {
  ArrayReader& values;
  Dims corner;  // of the trial among them
  Fold fold;
};

// The decision's bound is absolute, pointwise or lossless, and it has no levels. One trial is too
// small to fill a GPU, so there all make one batch. With `lie_on_gpu`, their values can be read
// straight into the memory of the job's GPU.
std::vector<uint64_t> trial_sizes(Job& job, std::span<const SizeTrial> trials,
                                  const Decision& decision, int thread_count, bool lie_on_gpu);

}  // namespace cubelet::pipeline
