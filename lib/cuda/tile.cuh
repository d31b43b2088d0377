// Where a thread block keeps its tiles and notes: the launch policies.
#pragma once

#include "core/team.hpp"
#include "cuda/launch.hpp"
#include "cuda/loops.cuh"

namespace cubelet::cuda {

// A step along any axis moves on by one bank, so a warp can take a line along any axis without
// conflicts.
using SkewedLayout = TileLayout<kEdge + 1, (kEdge + 1) * kEdge + 1>;
using PlainLayout = TileLayout<kEdge, kEdge * kEdge>;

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

template <class Policy>
struct SharedMemory {
  BlockNotes notes;
  BlockJob job;
  ValueMap map;
  std::byte* scratch;
  DeviceArena arena;
  Extent allocated;
  Extent packed[kCorrectionPiece];
  alignas(16) typename Policy::Real margin[4];
  typename Policy::Real planes[Policy::kSharedPlanes * SkewedLayout::kPlanePitch];
};

template <class Policy>
struct Tile : Loops<Policy::kWarps> {
  using Real = typename Policy::Real;
  using Layout = typename Policy::Layout;
  using Base = Loops<Policy::kWarps>;
  static constexpr bool kInShared = Policy::kSharedPlanes == kEdge;
  static constexpr int kScratchMargin = 32;  // so that tile()[-1] can be read
  static constexpr size_t kScratchBytes =
      sizeof(Real) * (kScratchMargin + (kInShared ? 2 : 3) * Layout::kSize);

  CUBELET_DEVICE static SharedMemory<Policy>& shared() {
    extern __shared__ __align__(64) std::byte dynamic_memory[];
    return *reinterpret_cast<SharedMemory<Policy>*>(dynamic_memory);
  }
  CUBELET_DEVICE static BlockNotes& notes() { return shared().notes; }
  CUBELET_DEVICE static Real* tile() { return kInShared ? shared().planes : scratch_tile(2); }
  CUBELET_DEVICE static Real* stash() { return scratch_tile(0); }
  CUBELET_DEVICE static Real* spare() { return scratch_tile(1); }

  // Lane b of warp a walks line (a, b).
  template <int kAxis, class Word, int kWords, class Step>
  CUBELET_DEVICE static void along(Shape shape, Step step) {
    const uint32_t* mask = notes().mask;
    Base::rows(kAxis == 0 ? shape.y : shape.z, [&](int a) {
      const int b = Base::lane();
      Real* line = tile() + line_start<Layout>(kAxis, a, b);
      Word state[kWords] = {};
#pragma unroll 2
      for (int i = 0; i < shape[kAxis]; ++i) {
        const bool missing = kAxis == 0
                                 ? is_set(mask, i, a, b)
                                 : (kAxis == 1 ? is_set(mask, a, i, b) : is_set(mask, a, b, i));
        step(line[i * Layout::pitch(kAxis)], missing, state);
      }
    });
  }

  // Gives each of the first `count` planes to one warp, in shared memory and with a row pitch of
  // 33. Where the tile is not there already, planes pass through in groups.
  template <class Body>
  CUBELET_DEVICE static void each_plane(int count, Body body) {
    if (Base::warp() < Policy::kSharedPlanes) {
      Real* plane = shared().planes + SkewedLayout::at(Base::warp(), 0, 0);
      for (int z = Base::warp(); z < count; z += Policy::kSharedPlanes) {
        Real* home = tile() + Layout::at(z, 0, Base::lane());
        if constexpr (!kInShared) move_plane<Layout, SkewedLayout>(home, plane + Base::lane());
        body(plane);
        if constexpr (!kInShared) move_plane<SkewedLayout, Layout>(plane + Base::lane(), home);
      }
    }
    Base::wait();
  }

 private:
  CUBELET_DEVICE static Real* scratch_tile(int index) {
    Real* first = reinterpret_cast<Real*>(shared().scratch);
    __builtin_assume(__isGlobal(first));
    return first + kScratchMargin + index * Layout::kSize;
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
