// One transform on its own, through the loads, layouts and stores that the codec uses.
#include "core/stage.hpp"
#include "cuda/team.cuh"

namespace cubelet::cuda {
namespace {

template <class Policy>
CUBELET_TEAM_KERNEL void transform_blocks(Launch launch, Stage stage, const View* outputs) {
  Team<Policy> team;
  team.template each_job<true>(
      launch, [&](int index, const BlockJob& job, const ValueMap&, const auto* bases) {
        transform_block(team, stage, job, bases, outputs[index]);
      });
}

}  // namespace

size_t shared_bytes(Housing housing) {
  constexpr size_t kReductionBytes = 512;  // static, beside the SharedMemory
  return kReductionBytes +
         with_policy(housing, []<class Policy>(Policy) { return sizeof(SharedMemory<Policy>); });
}

size_t scratch_bytes(Housing housing) {
  return with_policy(housing, []<class Policy>(Policy) { return Tile<Policy>::kScratchBytes; });
}

cudaError_t launch_transform(const Launch& launch, Stage stage, const View* outputs) {
  return launch_team(
      launch, []<class Policy>(Policy) { return transform_blocks<Policy>; }, stage, outputs);
}

}  // namespace cubelet::cuda
