// A thread block encodes or decodes a whole pyramid.
#include "codec/pyramid/steps.hpp"
#include "cuda/step_kernel.cuh"

namespace cubelet::cuda {

bool launch_pyramid_step(cudaStream_t stream, Step step, const Batch& batch) {
  return with_pyramid_step(step, batch, StepLauncher<GpuLoops>{stream, batch});
}

}  // namespace cubelet::cuda
