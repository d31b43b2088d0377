// One thread block takes a block from its values to its packed pieces.
#include "cuda/team.cuh"

namespace cubelet::cuda {

cudaError_t launch_encode(const Launch& launch, const Batch& batch, int queue) {
  return with_policy(launch.storage, [&]<class Policy>(Policy) {
    return launch_queue<Phase::kEncode, Policy>(launch, batch, queue);
  });
}

}  // namespace cubelet::cuda
