// What each tile storage takes of a card's memory, and what this build has for the card.
#include "cuda/tile.cuh"

namespace cubelet::cuda {
namespace {

constexpr size_t kStaticBytes = 768;  // for reductions and work items, beside the SharedMemory

template <class Policy>
constexpr size_t kSharedBytes = sizeof(SharedMemory<Policy>) + kStaticBytes;

// The most that sm_75 gives a thread block.
static_assert(kSharedBytes<Scratch<float>> <= 65536 && kSharedBytes<Scratch<double>> <= 65536);

__global__ void probe() {}

}  // namespace

size_t shared_bytes(TileStorage storage) {
  return with_policy(storage, []<class Policy>(Policy) { return kSharedBytes<Policy>; });
}

int kernel_architecture() {
  cudaFuncAttributes attributes{};
  if (cudaFuncGetAttributes(&attributes, probe) == cudaSuccess) return attributes.ptxVersion;
  cudaGetLastError();
  return 0;
}

}  // namespace cubelet::cuda
