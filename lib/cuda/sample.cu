// The Gram matrices from which the host learns a brick's bases.
#include "cuda/team.cuh"

namespace cubelet::cuda {
namespace {

template <class Policy>
CUBELET_TEAM_KERNEL void sample_blocks(Launch launch, GramParts* parts) {
  Team<Policy> team;
  team.each_job(launch,
                [&](int index, const BlockJob& job, const ValueMap& map, const auto* bases) {
                  sample_block(team, job, map, bases, parts + 3 * index);
                });
}

// Thread block g owns Gram g, and thread (i, j) one of its products. Parts are added in order, as
// on the CPU, so that both learn the same bases.
__global__ void add_parts(const GramParts* parts, const int* targets, int count, Gram* grams) {
  const unsigned i = threadIdx.y;
  const unsigned j = threadIdx.x;
  double product = 0;
  double lines = 0;
  double noise = 0;
  for (int k = 0; k < count; ++k) {
    if (targets[k] != static_cast<int>(blockIdx.x)) continue;
    for (const auto& group : parts[k].products) product += group[i][j];
    lines += parts[k].lines;
    noise += parts[k].noise;
  }
  grams[blockIdx.x].products[i][j] = j <= i ? product : 0;
  if (i > 0 || j > 0) return;
  grams[blockIdx.x].lines = lines;
  grams[blockIdx.x].noise = noise;
}

}  // namespace

cudaError_t launch_sample(const Launch& launch, GramParts* parts, const int* targets, Gram* grams,
                          int gram_count) {
  const cudaError_t status = launch_team(
      launch, []<class Policy>(Policy) { return sample_blocks<Policy>; }, parts);
  if (status != cudaSuccess) return status;
  add_parts<<<gram_count, dim3(kEdge, kEdge), 0, launch.stream>>>(parts, targets,
                                                                  3 * launch.job_count, grams);
  return cudaGetLastError();
}

}  // namespace cubelet::cuda
