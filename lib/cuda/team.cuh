// The Team of core/team.hpp and core/block_encoder.hpp, on the GPU, and how its kernels start.
#pragma once

#include <cuda_pipeline.h>

#include "cuda/pack.cuh"
#include "cuda/tensor.cuh"
#include "cuda/unpack.cuh"
#include "cuda/wavelet.cuh"

namespace cubelet::cuda {

template <class Policy>
struct Team : Tile<Policy> {
  using Base = Tile<Policy>;
  using Real = typename Base::Real;

  template <bool kInverse>
  CUBELET_DEVICE static void wavelet(Shape shape) {
    wavelet_pyramid<Base, kInverse>(shape);
  }
  template <bool kInverse>
  CUBELET_DEVICE static void tensor(Shape shape, Shape used, BlockBases<Real> bases) {
    const auto matrix = [&](int axis) { return bases.template matrix<kInverse>(axis); };
    tensor_transform<Base>(shape, used, matrix(0), matrix(1), matrix(2));
  }
  CUBELET_DEVICE static void gram(int axis, const float* weights, GramParts& parts) {
    gram_products<Base>(axis, weights, parts);
  }

  // The wavelet is quicker done again than kept.
  CUBELET_DEVICE static void set_aside() {}
  CUBELET_DEVICE static bool take_back() { return false; }

  CUBELET_DEVICE static Extent allocate(uint64_t size_bytes) {
    return allocate_extent<Base>(size_bytes);
  }
  CUBELET_DEVICE static std::byte* address(Extent extent) { return extent_address<Base>(extent); }
  CUBELET_DEVICE static void pack(Shape shape) { pack_cells<Base>(shape); }
  CUBELET_DEVICE static Extent packed(int piece) { return Base::shared().packed[piece]; }
  CUBELET_DEVICE static void unpack(Shape shape, const BlockCode& code, const std::byte* arena) {
    unpack_cells<Base>(shape, code, arena);
  }

  // Calls body(index, job, map, bases) for each of this thread block's jobs, with the job and its
  // map in shared memory.
  template <class Body>
  CUBELET_DEVICE static void each_job(const Launch& launch, Body body) {
#ifdef __CUDA_ARCH__
    if (Base::kInShared && __CUDA_ARCH__ < 10 * kFirstArchitectureToHoldTile) __trap();
#endif
    auto& shared = Base::shared();
    if (Base::thread() == 0) shared.scratch = launch.scratch + blockIdx.x * Base::kScratchBytes;
    for (int index = static_cast<int>(blockIdx.x); index < launch.job_count; index += gridDim.x) {
      const BlockJob& job = launch.jobs[index];
      start_copy(job, shared.job);
      if (launch.maps != nullptr) start_copy(launch.maps[job.map_index], shared.map);
      __pipeline_wait_prior(0);
      Base::wait();
      body(index, shared.job, shared.map, static_cast<const Basis<Real>*>(launch.bases));
      Base::wait();
    }
  }

  // To shared memory, a word a thread. It has arrived after __pipeline_wait_prior and a barrier.
  template <class T>
  CUBELET_DEVICE static void start_copy(const T& from, T& to) {
    if (Base::thread() < static_cast<int>(sizeof(T) / 4)) {
      __pipeline_memcpy_async(reinterpret_cast<uint32_t*>(&to) + Base::thread(),
                              reinterpret_cast<const uint32_t*>(&from) + Base::thread(), 4);
    }
    __pipeline_commit();
  }
};

// `kernel_for(policy)` gives the kernel, whose first parameter is the Launch.
template <class KernelFor, class... Arguments>
cudaError_t launch_team(const Launch& launch, KernelFor kernel_for, Arguments... arguments) {
  return with_policy(launch.storage, [&]<class Policy>(Policy policy) {
    const auto kernel = kernel_for(policy);
    constexpr int kSharedBytes = sizeof(SharedMemory<Policy>);
    const cudaError_t status =
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes);
    if (status != cudaSuccess) return status;
    kernel<<<launch.thread_blocks, 32 * Policy::kWarps, kSharedBytes, launch.stream>>>(
        launch, arguments...);
    return cudaGetLastError();
  });
}

}  // namespace cubelet::cuda

#define CUBELET_TEAM_KERNEL __global__ __launch_bounds__(32 * Policy::kWarps, 1)
