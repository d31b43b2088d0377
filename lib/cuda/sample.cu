// Takes from sample blocks what a brick learns from.
#include "cuda/team.cuh"

namespace cubelet::cuda {

cudaError_t launch_sample(const Launch& launch, const Batch& batch, int queue) {
  return with_policy(launch.storage, [&]<class Policy>(Policy) {
    return launch_queue<Phase::kSample, Policy>(launch, batch, queue);
  });
}

}  // namespace cubelet::cuda
