// What each tile storage takes of a card's memory, and what this build has for the card.
#include "cuda/tile.cuh"

namespace cubelet::cuda {
namespace {

// Beside the SharedMemory are the slots of reductions, and the fast path's work items.
template <class Policy>
constexpr size_t kSharedBytes = sizeof(SharedMemory<Policy>) +
                                (Tile<Policy>::kInShared ? 768 : 256);

// The most that sm_75 gives a thread block.
static_assert(kSharedBytes<Scratch<float>> <= 65536 && kSharedBytes<Scratch<double>> <= 65536);

static_assert(kSharedBytes<Scratch<double>> + kMoreWidePlanes * kPlaneBytes<Scratch<double>> <=
              kSharedBytes<SharedFloat>);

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
