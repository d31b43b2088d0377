// Runs a step with a thread block for each index.
#pragma once

#include "codec/blocks/body/steps.hpp"
#include "cuda/launch.hpp"
#include "cuda/loops.cuh"

namespace cubelet::cuda {

// Thread blocks of a step that must fit a multiprocessor together. WeighRowsStep would take all the
// registers, and might wait for the step that runs beside it to end: 590 us, not 450, on an H100.
template <class S>
inline constexpr int kLeastResident =
    std::is_same_v<S, WeighRowsStep> || std::is_same_v<S, LearnBasisStep> ? 2 : 0;

template <template <int> class Team, class S>
__global__ __launch_bounds__(S::kThreads,
                             kLeastResident<S>) void run_step(const __grid_constant__ Batch batch) {
  using Scratch = typename S::Scratch;
  __shared__ __align__(64) std::byte scratch[sizeof(Scratch)];
  if (__syncthreads_or(batch.pool.is_spent()) != 0) return;
  Team<S::kThreads / 32> team;
  S::run(team, batch, static_cast<int>(blockIdx.x), *reinterpret_cast<Scratch*>(scratch));
}

template <template <int> class Team>
struct StepLauncher {
  cudaStream_t stream;
  const Batch& batch;

  template <class S>
  void operator()(S /*step*/, int count) const {
    run_step<Team, S><<<count, S::kThreads, 0, stream>>>(batch);
  }
};

}  // namespace cubelet::cuda
