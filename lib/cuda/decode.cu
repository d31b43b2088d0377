// One thread block takes a block from its packed pieces to its values.
#include "cuda/team.cuh"

namespace cubelet::cuda {

cudaError_t launch_decode(const Launch& launch, const Batch& batch, int queue) {
  return with_policy(launch.storage, [&]<class Policy>(Policy) {
    return launch_queue<Phase::kDecode, Policy>(launch, batch, queue);
  });
}

}  // namespace cubelet::cuda
