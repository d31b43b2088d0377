// The Team of core/team.hpp that codes blocks, on the GPU, and how its kernels start.
#pragma once

#include "bitstream/v2/columns.hpp"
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
  CUBELET_DEVICE static void gram(int axis, const float* weights, GramGroups& groups) {
    gram_products<Base>(axis, weights, groups);
  }
  // These two work on the desk's own code and pool.
  CUBELET_DEVICE static bool pack(Shape shape, const CodeFor<Real>* codes, BlockCode&, const Pool&,
                                  uint32_t* large) {
    return pack_cells<Base>(shape, codes, large);
  }
  CUBELET_DEVICE static int unpack(Shape shape, const BlockCode&, Real step) {
    return unpack_cells<Base>(shape, step);
  }

  // In the scratch of notes(). Each place's taps start four banks on from the last's.
  struct Predicting {
    Front<Real, kFrontRows + 1> front;
    union {
      float4 taps[kPlaces][kMaxTaps / 4 + 1];
      Real extra[kEdge * kFrontRows];
    };
  };
  static_assert(sizeof(Predicting) <= sizeof(BlockNotes::reals) + sizeof(BlockNotes::words));
  CUBELET_DEVICE static Predicting& predicting() {
    return *reinterpret_cast<Predicting*>(Base::notes().reals);
  }

  CUBELET_DEVICE static auto& front() { return predicting().front; }
  CUBELET_DEVICE static Real* front_extra() { return predicting().extra; }
  template <class Far, class Own>
  CUBELET_DEVICE static void front_lanes(int row, Far far, Own own) {
    const Real fetched = own(Base::lane());
    front().far[Base::lane()][row] = far(Base::lane());
    front().own[Base::lane()][row] = fetched;
  }
  template <class State, class Step>
  CUBELET_DEVICE static void chains(int count, int length, Step step) {
    Base::items(count, [&](int chain) {
      State state{};
#pragma unroll 4
      for (int i = 0; i < length; ++i) step(chain, i, state);
    });
  }
  __device__ __noinline__ static void load_taps(Shape, const Taps* taps) {
    Base::items(kPlaces, [&](int place) {
      spread_taps(taps == nullptr ? nullptr : taps + place, place,
                  [&](int k, float weight) { tap(place, k) = weight; });
    });
  }
  CUBELET_DEVICE static float& tap(int place, int k) {
    return reinterpret_cast<float*>(predicting().taps[place])[k];
  }
  CUBELET_DEVICE static auto taps_at(Shape shape, int row_place, int x) {
    return
        [fours =
             predicting().taps[row_place * kPlacesX + min(column_place(shape, x), kPlacesX - 1)]](
            int k) {
          const float4 four = fours[k >> 2];
          return (k & 2) != 0 ? ((k & 1) != 0 ? four.w : four.z) : ((k & 1) != 0 ? four.y : four.x);
        };
  }
};

#define CUBELET_TEAM_KERNEL __global__ __launch_bounds__(32 * Policy::kWarps, 1)

// Each thread block takes tickets until there are none.
template <Phase kPhase, class Policy>
CUBELET_TEAM_KERNEL void serve_queue(const __grid_constant__ Batch batch, TeamScratch scratch,
                                     int queue, bool trial) {
  Team<Policy> team;
  const int count = batch.counters->queues[queue].count;
  if (static_cast<int>(blockIdx.x) >= count || __syncthreads_or(batch.pool.is_spent()) != 0) return;
  team.with_scratch(scratch, [&] {
    while (true) {
      const Ticket ticket = team.share([&] {
        const int next = atomicAdd(&batch.counters->queues[queue].next, 1);
        return next < count ? batch.tickets_of(queue)[next] : Ticket{-1, 0};
      });
      if (ticket.brick < 0) return;
      serve_ticket<kPhase>(team, batch, ticket, trial);
    }
  });
}

template <class Policy, class... Parameters, class... Arguments>
cudaError_t launch_team(const Launch& launch, void (*kernel)(Parameters...),
                        Arguments... arguments) {
  constexpr int kSharedBytes = sizeof(SharedMemory<Policy>);
  const cudaError_t status =
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes);
  if (status != cudaSuccess) return status;
  kernel<<<launch.scratch.slot_count, 32 * Policy::kWarps, kSharedBytes, launch.stream>>>(
      arguments...);
  return cudaGetLastError();
}

template <Phase kPhase, class Policy>
cudaError_t launch_queue(const Launch& launch, const Batch& batch, Phase phase) {
  return launch_team<Policy>(launch, serve_queue<kPhase, Policy>, batch, launch.scratch,
                             queue_of(phase, sizeof(typename Policy::Real) == 8),
                             phase == Phase::kTrial);
}

// The encoder takes longest to build, so each policy has a translation unit of its own.
extern template cudaError_t launch_queue<Phase::kEncode, Scratch<float>>(const Launch&,
                                                                         const Batch&, Phase);
extern template cudaError_t launch_queue<Phase::kEncode, Scratch<double>>(const Launch&,
                                                                          const Batch&, Phase);

}  // namespace cubelet::cuda
