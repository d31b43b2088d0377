// What each tile storage takes of a card's memory.
#include "cuda/tile.cuh"

namespace cubelet::cuda {
namespace {

constexpr size_t kReductionBytes = 512;  // static, beside the SharedMemory

template <class Policy>
constexpr size_t kSharedBytes = sizeof(SharedMemory<Policy>) + kReductionBytes;

// The most that sm_75 gives a thread block.
static_assert(kSharedBytes<Scratch<float>> <= 65536 && kSharedBytes<Scratch<double>> <= 65536);

}  // namespace

size_t shared_bytes(TileStorage storage) {
  return with_policy(storage, []<class Policy>(Policy) { return kSharedBytes<Policy>; });
}

size_t scratch_bytes(TileStorage storage) {
  return with_policy(storage, []<class Policy>(Policy) { return Tile<Policy>::kScratchBytes; });
}

}  // namespace cubelet::cuda
