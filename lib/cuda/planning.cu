// The steps that plan and learn.
#include "cuda/step_kernel.cuh"

namespace cubelet::cuda {

bool launch_planning(cudaStream_t stream, Step step, const Batch& batch) {
  return with_planning_step(step, batch, StepLauncher<GpuLoops>{stream, batch});
}

}  // namespace cubelet::cuda
