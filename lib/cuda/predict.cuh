// The predictor's fronts. Each of 16 helper warps follows one row of the front, with a lane to a
// value and that value's taps in registers. One more warp walks all the rows, with a lane to each.
// While it walks a front, the helpers add up what the next one needs of the fronts before.
#pragma once

#include "core/predictor.hpp"
#include "cuda/tile.cuh"

namespace cubelet::cuda {

template <class Real>
struct alignas(16) ChainLink {
  Real far, own, left_weight, second_weight;
};

template <class Real>
struct Chains {
  ChainLink<Real> links[kFrontRows][kEdge + 1];
  Real results[kFrontRows][kEdge + 1];
};

// Each place's taps start four banks on from the last's.
using PlaceTaps = float4[kMaxTaps / 4 + 1];

// The row that a helper and a lane of the walker share. It goes through two planes in turn.
struct FrontRow {
  int z, y;
  bool exists;

  CUBELET_DEVICE FrontRow(Shape shape, int row, int front)
      : z(row + ((front - 2 * row) >> 5) * kFrontRows),
        y((front - 2 * row) & 31),
        exists(z >= 0 && z < shape.z && y < shape.y) {}
};

template <class Tile>
class Predictor {
 public:
  using Real = typename Tile::Real;
  using Layout = typename Tile::Layout;

  template <class Load, class Settle, class Store>
  CUBELET_DEVICE static void run(Shape shape, const Taps* taps, Load load, Settle settle,
                                 Store store) {
    load_taps(taps);
    const int warp = Tile::warp();
    const auto walk_front = [=](int front) {
      walk<!std::is_null_pointer_v<Store>>(shape, front, settle);
    };
    if constexpr (!kHasOwnWalker) {
      help(shape, warp, load, store, [=](int front) { warp == 0 ? walk_front(front) : void(); });
    } else if (warp == 0) {
      CUBELET_NO_UNROLL
      for (int front = 0; front < front_count(shape); ++front) {
        meet();
        walk_front(front);
        meet();
      }
    } else if (const int row = warp - 1 - warp / 4; warp % 4 != 0 && row < kFrontRows) {
      help(shape, row, load, store, [](int) {});  // on the three schedulers that the walker is not
    }
    Tile::wait();
  }

 private:
  static constexpr bool kHasOwnWalker = Tile::kWarps > kFrontRows;

  // The taps lie in the scratch of notes(), and so do the chains if the tile leaves no other room.
  CUBELET_DEVICE static PlaceTaps* place_taps() {
    return reinterpret_cast<PlaceTaps*>(Tile::notes().reals);
  }
  CUBELET_DEVICE static Chains<Real>& chains() {
    static_assert(Tile::kInShared ? sizeof(Chains<Real>) + kPlaces * sizeof(PlaceTaps) <=
                                        sizeof(BlockNotes::reals) + sizeof(BlockNotes::words)
                                  : sizeof(Chains<Real>) <= sizeof Tile::shared().planes);
    return *(Tile::kInShared ? reinterpret_cast<Chains<Real>*>(place_taps() + kPlaces)
                             : reinterpret_cast<Chains<Real>*>(Tile::shared().planes));
  }

  CUBELET_DEVICE static void meet() {
    __barrier_sync_count(3, 32 * (kFrontRows + (kHasOwnWalker ? 1 : 0)));
  }

  __device__ __noinline__ static void load_taps(const Taps* taps) {
    Tile team;
    Tile::rows(kPlaces, [&](int place) {
      spread_taps(team, taps == nullptr ? nullptr : taps + place, place,
                  reinterpret_cast<float*>(place_taps()[place]));
    });
  }

  template <class Load, class Store, class Between>
  CUBELET_DEVICE static void help(Shape shape, int row, Load load, Store store, Between between) {
    const int x = Tile::lane();
    const bool inside = x < shape.x;
    float4 taps[kMaxTaps / 4] = {};
    const auto weight = [&](int k) {
      const float4 four = taps[k >> 2];
      return (k & 2) != 0 ? ((k & 1) != 0 ? four.w : four.z) : ((k & 1) != 0 ? four.y : four.x);
    };
    const auto here = [=](FrontRow at) { return Tile::tile() + Layout::at(at.z, at.y, x); };
    FarGuess<Layout, Real> far;
    Real own = 0;
    FrontRow at(shape, row, -1);
    CUBELET_NO_UNROLL
    for (int front = 0; front <= front_count(shape); ++front) {
      const FrontRow last = at;
      at = FrontRow(shape, row, front);
      if (at.exists && inside) {
        if (at.y <= 2 || at.y + 1 == shape.y) {
          const float4* from =
              place_taps()[row_place(shape, at.z, at.y) * kPlacesX + column_place(shape, x)];
          CUBELET_UNROLL
          for (int i = 0; i < kMaxTaps / 4; ++i) taps[i] = from[i];
        }
        own = load(at.z, at.y, x);
        far = {};
        far.template add<false>(here(at), at.z, weight);
      }
      if (front > 0) meet();  // the last front has been walked
      const Real result = chains().results[row][x];
      if (at.exists) {
        if (inside) far.template add<true>(here(at), at.z, weight);
        chains().links[row][x] = {far.total(), own, weight(kLeftTap), weight(kSecondLeftTap)};
      }
      if (front < front_count(shape)) {
        meet();
        between(front);
      }
      if constexpr (!std::is_null_pointer_v<Store>) {
        if (last.exists && inside) store(last.z, last.y, x, result);
      }
    }
  }

  // Links past the end of a row are all zeros, and so are their values.
  template <bool kStores, class Settle>
  CUBELET_DEVICE static void walk(Shape shape, int front, Settle settle) {
    constexpr int kStride = 4;
    const int row = Tile::lane();
    const FrontRow at(shape, row, front);
    const bool exists = row < kFrontRows && at.exists;
    const uint32_t missing = exists ? Tile::notes().mask[at.z * kEdge + at.y] : 0;
    const bool any_missing = __any_sync(kAllLanes, missing != 0);
    const ChainLink<Real>* links = chains().links[row & (kFrontRows - 1)];
    Real* values = Tile::tile() + Layout::at(at.z, at.y, 0);
    ChainLink<Real> next[kStride];
    RowEnd<Real> end{};
    const auto fetch = [&](int x) {
      CUBELET_UNROLL
      for (int i = 0; i < kStride; ++i) next[i] = links[(x & 31) + i];
    };
    const auto stride = [&](int x, uint32_t absent) {
      ChainLink<Real> now[kStride];
      CUBELET_UNROLL
      for (int i = 0; i < kStride; ++i) now[i] = next[i];
      fetch(x + kStride);
      CUBELET_UNROLL
      for (int i = 0; i < kStride; ++i) {
        ChainLink<Real>& link = now[i];
        const Real decoded =
            settle(link.own, end.guess(link.far, link.left_weight, link.second_weight),
                   (absent >> i & 1) != 0);
        values[x + i] = decoded;
        if (kStores) chains().results[row][x + i] = link.own;
        end = {decoded, end.left};
      }
    };
    if (exists) {
      fetch(0);
      if (shape.x == kEdge && !any_missing) {
        CUBELET_UNROLL
        for (int x = 0; x < kEdge; x += kStride) stride(x, 0);
      } else {
        CUBELET_NO_UNROLL
        for (int x = 0; x < shape.x; x += kStride) stride(x, missing >> x);
      }
    }
    __syncwarp();
  }
};

}  // namespace cubelet::cuda
