// One thread block takes a block from its values to its packed pieces, with no help from the host.
#include "core/block_encoder.hpp"
#include "cuda/team.cuh"

namespace cubelet::cuda {
namespace {

template <class Policy>
CUBELET_TEAM_KERNEL void encode_blocks(Launch launch, BlockCode* codes, DeviceArena arena) {
  Team<Policy> team;
  if (team.thread() == 0) team.shared().arena = arena;
  team.each_job(launch,
                [&](int index, const BlockJob& job, const ValueMap& map, const auto* bases) {
                  BlockEncoder<Team<Policy>>(team, job, map, bases, codes[index]).run();
                });
}

}  // namespace

cudaError_t launch_encode(const Launch& launch, BlockCode* codes, DeviceArena arena) {
  return launch_team(
      launch, []<class Policy>(Policy) { return encode_blocks<Policy>; }, codes, arena);
}

}  // namespace cubelet::cuda
