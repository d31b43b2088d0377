// One transform on its own, through the loads, layouts and stores that the codec uses.
#include "codec/blocks/stage.hpp"
#include "cuda/team.cuh"

namespace cubelet::cuda {
namespace {

template <class Policy>
CUBELET_TEAM_KERNEL void transform_blocks(TeamScratch scratch, Stage stage, View input,
                                          const __grid_constant__ Model model, View output) {
  GpuTeam<Policy> team;
  const BlockGrid grid(input.shape);
  team.with_scratch(scratch, [&] {
    for (int i = static_cast<int>(blockIdx.x); i < grid.count(); i += gridDim.x) {
      transform_block(team, stage, grid.block(input, i),
                      model.bases_for<typename Policy::Real>(grid.shape(i)), grid.block(output, i));
    }
  });
}

}  // namespace

cudaError_t launch_transform(const Launch& launch, Stage stage, const View& input,
                             const Model& model, const View& output) {
  return with_policy(launch.storage, [&]<class Policy>(Policy) {
    return launch_team<Policy>(launch, transform_blocks<Policy>, launch.scratch, stage, input,
                               model, output);
  });
}

}  // namespace cubelet::cuda
