// A cluster of thread blocks encodes or decodes a whole pyramid.
#include "codec/pyramid/steps.hpp"
#include "cuda/cluster_loops.cuh"
#include "cuda/launch.hpp"

namespace cubelet::cuda {
namespace {

template <class S>
__global__ __launch_bounds__(S::kThreads) void run_in_cluster(const __grid_constant__ Batch batch) {
  using Scratch = typename S::Scratch;
  __shared__ __align__(64) std::byte scratch[sizeof(Scratch)];
  ClusterLoops<S::kThreads / 32> team;
  if (!team.share([&] { return batch.pool.is_spent(); })) {
    S::run(team, batch, static_cast<int>(blockIdx.x) / team.block_count(),
           *reinterpret_cast<Scratch*>(team.of_first_block(scratch)));
  }
  team.wait();  // the first thread block's memory must outlast the others' use of it
}

}  // namespace

int most_cluster_blocks(int architecture) {
  return architecture >= kFirstArchitectureWithClusters ? kMostClusterBlocks : 1;
}

bool launch_pyramid_step(cudaStream_t stream, Step step, const Batch& batch, int cluster_blocks) {
  return with_pyramid_step(step, batch, [&]<class S>(S, int count) {
    const auto blocks = static_cast<unsigned>(step == Step::kOpenPyramid ? 1 : cluster_blocks);
    cudaLaunchAttribute cluster{};
    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {blocks, 1, 1};
    const cudaLaunchConfig_t launch{blocks * count, S::kThreads, 0,
                                    stream,         &cluster,    blocks > 1 ? 1U : 0U};
    cudaLaunchKernelEx(&launch, run_in_cluster<S>, batch);
  });
}

}  // namespace cubelet::cuda
