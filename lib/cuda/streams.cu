// The steps that write and read a brick's bytes.
#include "cuda/step_kernel.cuh"

namespace cubelet::cuda {

bool launch_stream_step(cudaStream_t stream, Step step, const Batch& batch) {
  return with_stream_step(step, batch, StepLauncher{stream, batch});
}

}  // namespace cubelet::cuda
