// The team of codec/blocks/team.hpp that codes blocks, on the GPU, and how its kernels start.
#pragma once

#include "codec/blocks/body/columns.hpp"
#include "cuda/frame_guess.cuh"
#include "cuda/half_cell.cuh"
#include "cuda/pack.cuh"
#include "cuda/predict.cuh"
#include "cuda/tensor.cuh"
#include "cuda/turns.cuh"
#include "cuda/unpack.cuh"
#include "cuda/wavelet.cuh"

namespace cubelet::cuda {

// Into the level 2 cache.
CUBELET_DEVICE void prefetch_run(const std::byte* first, int size_bytes) {
#if __CUDA_ARCH__ >= 900
  const auto skip = static_cast<int>(reinterpret_cast<uintptr_t>(first) & 15);
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first - skip),
               "r"(max((skip + size_bytes) & ~15, 16)));
#else
  CUBELET_NO_UNROLL
  for (int at = 0; at < size_bytes; at += 64) prefetch(first + at);
#endif
}

template <class Policy>
struct GpuTeam : Tile<Policy> {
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
  CUBELET_DEVICE static void gram(const GramWeights& weights, GramGroups& groups) {
    gram_products<Base>(weights, groups);
  }
  CUBELET_DEVICE static bool pack(Shape shape, CodeFor<Real>* codes, Real step, uint32_t* large) {
    if constexpr (Base::kInShared) {
      if (HalfCell::can_pack(shape)) return pack_half_cells(codes, step);
    }
    return pack_cells<Base>(shape, codes, step, large);
  }
  CUBELET_DEVICE static int unpack(Shape shape, const BlockCode&, Real step) {
    return unpack_cells<Base>(shape, step);
  }

  template <class Load, class Settle, class Store>
  CUBELET_DEVICE static void predict(Shape shape, const Taps* taps, Load load, Settle settle,
                                     Store store) {
    GpuPredictor<Base>::run(shape, taps, load, settle, store);
  }

  template <class Use>
  CUBELET_DEVICE static void guess_all(Shape shape, const Taps* taps, Use use) {
    GpuPredictor<Base>::guess_all(shape, taps, use);
  }

  CUBELET_DEVICE static void guess_frames(const History<Real>& history, Shape shape,
                                          const Real* weights, Real* guess) {
    guess_by_rows<Base>(history, shape, weights, guess);
  }

  // All multiprocessors start their blocks at much the same time, and would queue for the memory.
  CUBELET_DEVICE static void look_ahead(const View& values = Base::shared().next_values) {
    const int row_bytes = values.shape.x * size_of(values.type);
    for (int z = Base::warp(); z < values.shape.z && Base::lane() < values.shape.y;
         z += Base::kWarps) {
      prefetch_run(values.window({z, Base::lane(), 0}, {}).data, row_bytes);
    }
  }

  // Of a spare tile.
  CUBELET_DEVICE static void look_at_planes(const Real* spare, Shape shape) {
    for (int z = Base::warp(); z < shape.z && Base::lane() < shape.y; z += Base::kWarps) {
      CUBELET_UNROLL
      for (int x = 0; x < kEdge; x += 64 / sizeof(Real))
        prefetch(spare + PlainLayout::at(z, Base::lane(), x));
    }
  }

  // In the scratch of notes().
  struct Copying {
    Wavefront<Real, kWavefrontRows + 1> wavefront;
    Real extra[kEdge * kWavefrontRows];
  };
  static_assert(sizeof(Copying) <= sizeof(BlockNotes::reals) + sizeof(BlockNotes::words));
  CUBELET_DEVICE static Copying& copying() {
    return *reinterpret_cast<Copying*>(Base::notes().reals);
  }
  CUBELET_DEVICE static auto& wavefront() { return copying().wavefront; }
  CUBELET_DEVICE static Real* wavefront_extra() { return copying().extra; }
  template <class State, class Step>
  CUBELET_DEVICE static void chains(int count, int length, Step step) {
    Base::items(count, [&](int chain) {
      State state{};
#pragma unroll 4
      for (int i = 0; i < length; ++i) step(chain, i, state);
    });
  }
};

#define CUBELET_TEAM_KERNEL __global__ __launch_bounds__(32 * Policy::kWarps, 1)

// Each thread block takes work items until there are none, each while it serves the one before.
template <Phase kPhase, class Policy>
CUBELET_TEAM_KERNEL void serve_queue(const __grid_constant__ Batch batch, TeamScratch scratch,
                                     const __grid_constant__ Relay relay, int queue, bool trial) {
  GpuTeam<Policy> team;
  const int count = batch.counters->queues[queue].count;
  if (static_cast<int>(blockIdx.x) >= count || __syncthreads_or(batch.pool.is_spent()) != 0) return;
  auto& shared = team.shared();
  const Turns turns(batch, queue, relay);
  team.with_scratch(scratch, [&] {
    team.once([&] {
      shared.turn = turns.take(/*is_first=*/true);
      take_baton(shared, relay);
    });
    while (shared.turn.work_item.brick >= 0) {
      if (team.thread() == team.kThreads - 1) {
        const WorkItem after = (shared.next_turn = turns.take(/*is_first=*/false)).work_item;
        if constexpr (kPhase != Phase::kDecode)
          shared.next_values = after.brick < 0 ? View{} : first_values<kPhase>(batch, after);
      }
      const Extent extent = shared.turn.column < 0 ? Extent::kColumn : Extent::kNextFrame;
      serve_work_item<kPhase>(team, batch, shared.turn.work_item, trial ? Extent::kTrial : extent);
      team.wait();
      team.once([&] {
        pass_baton(shared, relay);
        shared.turn = shared.next_turn;
        take_baton(shared, relay);
      });
    }
  });
}

template <class... Parameters, class... Arguments>
cudaError_t launch_with_shared(cudaStream_t stream, void (*kernel)(Parameters...), int count,
                               int threads, int shared_bytes, Arguments... arguments) {
  const cudaError_t status =
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
  if (status != cudaSuccess) return status;
  kernel<<<count, threads, shared_bytes, stream>>>(arguments...);
  return cudaGetLastError();
}

template <class Policy, class Kernel, class... Arguments>
cudaError_t launch_team(const Launch& launch, Kernel kernel, Arguments... arguments) {
  return launch_with_shared(launch.stream, kernel, launch.scratch.slot_count, 32 * Policy::kWarps,
                            sizeof(SharedMemory<Policy>) + launch.more_planes * kPlaneBytes<Policy>,
                            arguments...);
}

inline constexpr int kSortingThreads = 64;

// For kernels that sort a queue into others: calls body(work item) if the calling thread has one.
template <class Body>
CUBELET_DEVICE void with_own_work_item(const Batch& batch, int queue, Body body) {
  const int i = static_cast<int>(blockIdx.x * kSortingThreads + threadIdx.x);
  if (i < batch.counters->queues[queue].count && !batch.pool.is_spent())
    body(batch.work_items_of(queue)[i]);
}

template <class Kernel, class... Arguments>
cudaError_t launch_sorter(cudaStream_t stream, Kernel kernel, const Batch& batch,
                          Arguments... arguments) {
  kernel<<<divide_up(batch.block_count, kSortingThreads), kSortingThreads, 0, stream>>>(
      batch, arguments...);
  return cudaGetLastError();
}

template <Phase kPhase, class Policy>
cudaError_t launch_queue(const Launch& launch, const Batch& batch, int queue) {
  return launch_team<Policy>(launch, serve_queue<kPhase, Policy>, batch, launch.scratch,
                             launch.relay, queue,
                             queue == queue_of(Phase::kTrial, sizeof(typename Policy::Real) == 8));
}

// The encoder takes longest to build, so each policy has a translation unit of its own.
extern template cudaError_t launch_queue<Phase::kEncode, Scratch<float>>(const Launch&,
                                                                         const Batch&, int);
extern template cudaError_t launch_queue<Phase::kEncode, Scratch<double>>(const Launch&,
                                                                          const Batch&, int);

}  // namespace cubelet::cuda
