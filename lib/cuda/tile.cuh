// Where a thread block keeps its tiles and notes: the launch policies.
#pragma once

#include "codec/blocks/shared_state.hpp"
#include "cuda/launch.hpp"
#include "cuda/products.cuh"

namespace cubelet::cuda {

// A step along any axis moves on by one bank, so a warp can take a line along any axis without
// conflicts.
using SkewedLayout = TileLayout<kEdge + 1, (kEdge + 1) * kEdge + 1>;

// 32 warps, a plane each, around a whole tile of 132 KB.
struct SharedFloat {
  using Real = float;
  using Layout = SkewedLayout;
  static constexpr int kWarps = 32;
  static constexpr int kSharedPlanes = kEdge;
};

// Fits the 64 KB of the smallest cards. With 16 warps, a line of doubles fits a lane's registers.
template <class RealType>
struct Scratch {
  using Real = RealType;
  using Layout = PlainLayout;
  static constexpr int kWarps = 16;
  static constexpr int kSharedPlanes = 32 / sizeof(Real);
};

template <class Action>
auto with_policy(TileStorage storage, Action action) {
  if (storage == TileStorage::kSharedFloat) return action(SharedFloat{});
  if (storage == TileStorage::kScratchFloat) return action(Scratch<float>{});
  return action(Scratch<double>{});
}

// See turns.cuh. Past the last, the work item has no brick.
struct Turn {
  WorkItem work_item;
  int column;  // of the relay, or -1
  int frame;
};

template <class Policy>
struct SharedMemory {
  BlockNotes notes;
  SharedState shared_state;
  std::byte* scratch[2];
  int scratch_slot;
  Turn turn, next_turn;
  View next_values;
  alignas(16)
      typename Policy::Real planes[kTileMargin + Policy::kSharedPlanes * SkewedLayout::kPlanePitch];
};

// A launch may add planes at the end of the SharedMemory.
template <class Policy>
inline constexpr int kPlaneBytes = sizeof(typename Policy::Real) * SkewedLayout::kPlanePitch;

template <class Policy>
struct Tile : FittingLoops<Policy::kWarps> {
  using Real = typename Policy::Real;
  using Layout = typename Policy::Layout;
  using Base = GpuLoops<Policy::kWarps>;
  static constexpr bool kInShared = Policy::kSharedPlanes == kEdge;

  CUBELET_DEVICE static SharedMemory<Policy>& shared() {
    extern __shared__ __align__(64) std::byte dynamic_memory[];
    return *reinterpret_cast<SharedMemory<Policy>*>(dynamic_memory);
  }
  CUBELET_DEVICE static BlockNotes& notes() { return shared().notes; }
  CUBELET_DEVICE static SharedState& shared_state() { return shared().shared_state; }
  CUBELET_DEVICE static Real* tile() {
    return kInShared ? shared().planes + kTileMargin : scratch(0, kSpareCount) + kScratchMargin;
  }
  CUBELET_DEVICE static Real* spare(int which) {
    return which < kSpareCount ? scratch(0, which) : scratch(1, which - kSpareCount);
  }

  // Calls body() with a slot of the device's scratch, and a clear tile.
  template <class Body>
  CUBELET_DEVICE static void with_scratch(const TeamScratch& all, Body body) {
#ifdef __CUDA_ARCH__
    if (kInShared && __CUDA_ARCH__ < 10 * kFirstArchitectureToHoldTile) __trap();
#endif
    Base::once([&] {
      int slot = static_cast<int>(blockIdx.x);
      while (atomicExch(all.locks + slot, 1) != 0) slot = (slot + 1) % all.slot_count;
      __threadfence();
      shared().scratch_slot = slot;
      shared().scratch[0] = all.spares + slot * kSpareSlotBytes;
      shared().scratch[1] = all.frame_spares + slot * kFrameSlotBytes;
    });
    Base::items(kTileMargin + Layout::kSize, [](int i) { tile()[i - kTileMargin] = 0; });
    body();
    __threadfence();
    Base::wait();
    if (Base::thread() == 0) atomicExch(all.locks + shared().scratch_slot, 0);
  }

  // Gives each of the first `count` planes to one warp, in shared memory and with a row pitch of
  // 33. Where the tile is not there already, planes pass through in groups.
  template <class Body>
  CUBELET_DEVICE static void each_plane(int count, Body body) {
    const int planes = shared_planes();
    if (const int warp = Base::uniform_warp(); warp < planes) {
      Real* plane = shared().planes + kTileMargin + SkewedLayout::at(warp, 0, 0);
      for (int z = warp; z < count; z += planes) {
        Real* home = tile() + Layout::at(z, 0, Base::lane());
        if constexpr (!kInShared) move_plane<Layout, SkewedLayout>(home, plane + Base::lane());
        body(plane);
        if constexpr (!kInShared) move_plane<SkewedLayout, Layout>(plane + Base::lane(), home);
      }
    }
    Base::wait();
  }

 private:
  CUBELET_DEVICE static int shared_planes() {
    if constexpr (kInShared) return kEdge;
    int size_bytes = 0;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(size_bytes));
    return Policy::kSharedPlanes +
           (size_bytes - int{sizeof(SharedMemory<Policy>)}) / kPlaneBytes<Policy>;
  }

  CUBELET_DEVICE static Real* scratch(int part, int index) {
    Real* first = reinterpret_cast<Real*>(shared().scratch[part]);
    __builtin_assume(__isGlobal(first));
    return first + index * kBlockValues;
  }

  template <class From, class To>
  CUBELET_DEVICE static void move_plane(const Real* from, Real* to) {
    __syncwarp();
#pragma unroll 16
    for (int y = 0; y < kEdge; ++y) to[To::at(0, y, 0)] = from[From::at(0, y, 0)];
    __syncwarp();
  }
};

}  // namespace cubelet::cuda
