// The encoder for wide bricks.
#include "cuda/team.cuh"

namespace cubelet::cuda {

template cudaError_t launch_queue<Phase::kEncode, Scratch<double>>(const Launch&, const Batch&,
                                                                   int);

}  // namespace cubelet::cuda
