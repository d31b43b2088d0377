// The steps that plan and learn.
#include "cuda/products.cuh"
#include "cuda/step_kernel.cuh"

namespace cubelet::cuda {

bool launch_planning(cudaStream_t stream, Step step, const Batch& batch) {
  return with_planning_step(step, batch, StepLauncher<FittingLoops>{stream, batch});
}

}  // namespace cubelet::cuda
