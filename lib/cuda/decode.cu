// One thread block takes a block from its packed pieces to its values.
#include "cuda/team.cuh"

namespace cubelet::cuda {
namespace {

template <class Policy>
CUBELET_TEAM_KERNEL void decode_blocks(Launch launch, const BlockCode* codes,
                                       const std::byte* pieces) {
  Team<Policy> team;
  team.each_job(launch,
                [&](int index, const BlockJob& job, const ValueMap& map, const auto* bases) {
                  decode_block(team, job, map, bases, codes[index], pieces);
                });
}

}  // namespace

cudaError_t launch_decode(const Launch& launch, const BlockCode* codes, const std::byte* pieces) {
  return launch_team(
      launch, []<class Policy>(Policy) { return decode_blocks<Policy>; }, codes, pieces);
}

}  // namespace cubelet::cuda
