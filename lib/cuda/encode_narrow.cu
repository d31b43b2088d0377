// The encoder for cards with little shared memory.
#include "cuda/team.cuh"

namespace cubelet::cuda {

template cudaError_t launch_queue<Phase::kEncode, Scratch<float>>(const Launch&, const Batch&, int);

}  // namespace cubelet::cuda
