// The predictor's wavefronts. Each of 16 helper warps follows one row of the wavefront, with a lane
// to a value and most of that value's taps in registers. One more warp walks all the rows, with a
// lane to each. While it walks a wavefront, the helpers add up what the next one needs of the
// wavefronts before.
#pragma once

#include <bit>

#include "codec/blocks/predictor.hpp"
#include "cuda/tile.cuh"

namespace cubelet::cuda {

template <class Real>
struct alignas(16) ChainLink {
  Real far, own, left_weight, second_weight;
};

template <class Real>
struct Chains {
  ChainLink<Real> links[kWavefrontRows][kEdge + 1];
  Real results[kWavefrontRows][kEdge + 1];
};

// Where the tile is in global memory, the last wavefront's values wait here. The last row and the
// margins stay 0.
template <class Real>
struct LastWavefront {
  static constexpr int kMargin = 2;
  Real rows[kWavefrontRows + 1][kEdge + 2 * kMargin + 1];

  CUBELET_DEVICE Real* row(int index) { return rows[index] + kMargin; }
};

// Each place's taps start four banks on from the last's.
using PlaceTaps = float4[kMaxTaps / 4 + 1];

CUBELET_DEVICE float element(float4 four, int i) {
  return (i & 2) != 0 ? ((i & 1) != 0 ? four.w : four.z) : ((i & 1) != 0 ? four.y : four.x);
}

// The taps of the wavefronts before the last come first, so that the others can be fetched apart.
CUBELET_HOST_DEVICE constexpr uint32_t early_taps() {
  uint32_t bits = 0;
  for (int k = 0; k < kMaxTaps; ++k) bits |= (wavefronts_back(k) > 1 ? 1U : 0U) << k;
  return bits;
}
inline constexpr uint32_t kEarlyTaps = early_taps();
inline constexpr int kEarlyCount = std::popcount(kEarlyTaps);

CUBELET_DEVICE int tap_slot(int k) {
  const uint32_t before = (1U << k) - 1;
  return (kEarlyTaps >> k & 1) != 0 ? __popc(kEarlyTaps & before)
                                    : kEarlyCount + __popc(~kEarlyTaps & before);
}

// The row that a helper and a lane of the walker share. It goes through two planes in turn.
struct WavefrontRow {
  int z, y;
  bool exists;

  CUBELET_DEVICE WavefrontRow(Shape shape, int row, int wavefront)
      : z(row + ((wavefront - 2 * row) >> 5) * kWavefrontRows),
        y((wavefront - 2 * row) & 31),
        exists(z >= 0 && z < shape.z && y < shape.y) {}
};

template <class Tile>
class GpuPredictor {
 public:
  using Real = typename Tile::Real;
  using Layout = typename Tile::Layout;

  template <class Load, class Settle, class Store>
  CUBELET_DEVICE static void run(Shape shape, const Taps* taps, Load load, Settle settle,
                                 Store store) {
    if constexpr (!Tile::kInShared) {
      auto* slots = reinterpret_cast<Real*>(&last_wavefront());
      for (int i = Tile::thread(); i < sizeof last_wavefront() / sizeof(Real); i += Tile::kThreads)
        slots[i] = 0;
    }
    load_taps(taps);
    const int warp = Tile::uniform_warp();
    const auto walk_wavefront = [=](int wavefront) {
      walk<!std::is_null_pointer_v<Store>>(shape, wavefront, settle);
    };
    if constexpr (!kHasOwnWalker) {
      // As far as there is one, a warp whose row is idle walks.
      help(shape, warp, load, store, [=](int wavefront) {
        constexpr int kLast = kWavefrontRows - 1;
        if (warp == (wavefront < 2 * kLast ? kLast : 0)) walk_wavefront(wavefront);
      });
    } else if (warp == 0) {
      CUBELET_NO_UNROLL
      for (int wavefront = 0; wavefront < wavefront_count(shape); ++wavefront) {
        meet();
        walk_wavefront(wavefront);
        meet();
      }
    } else if (const int row = warp - 1 - warp / 4; warp % 4 != 0 && row < kWavefrontRows) {
      help(shape, row, load, store, [](int) {});  // on the three schedulers that the walker is not
    } else {
      stand_by(2 * wavefront_count(shape));
    }
    Tile::wait();
  }

  // A lane walks a line along z, with its taps in registers.
  template <class Use>
  CUBELET_DEVICE static void guess_all(Shape shape, const Taps* taps, Use use) {
    load_taps(taps);
    const int x = Tile::lane();
    Tile::rows(shape.y, [&](int y) {
      float4 own[kMaxTaps / 4] = {};
      const auto weight = [&](int k) { return element(own[tap_slot(k) >> 2], tap_slot(k)); };
      CUBELET_NO_UNROLL
      for (int z = 0; z < shape.z && x < shape.x; ++z) {
        if (z <= 2) {
          const float4* place =
              place_taps()[row_place(shape, z, y) * kPlacesX + column_place(shape, x)];
          CUBELET_UNROLL
          for (int i = 0; i < kMaxTaps / 4; ++i) own[i] = place[i];
        }
        const Real* here = Tile::tile() + Layout::at(z, y, x);
        FarGuess<Layout, Real> far;
        far.template add<false>(here, z, weight);
        far.template add<true>(here, z, weight);
        const RowEnd<Real> end{here[-1], here[-2]};
        use(z, y, x, end.guess(far.total(), weight(kLeftTap), weight(kSecondLeftTap)));
      }
    });
  }

 private:
  static constexpr bool kHasOwnWalker = Tile::kWarps > kWavefrontRows;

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

  CUBELET_DEVICE static LastWavefront<Real>& last_wavefront() {
    static_assert(sizeof(Chains<Real>) + sizeof(LastWavefront<Real>) <=
                  sizeof Tile::shared().planes);
    return *reinterpret_cast<LastWavefront<Real>*>(&chains() + 1);
  }

  // Unlike wait(), warps may come to it from different branches.
  CUBELET_DEVICE static void meet() { __barrier_sync(0); }
  // Idle warps share the walker's scheduler, so they do as little as they can between barriers.
  CUBELET_DEVICE static void stand_by(int meetings) {
#pragma unroll 8
    for (int i = 0; i < meetings; ++i) meet();
  }

  __device__ __noinline__ static void load_taps(const Taps* taps) {
    Tile team;
    Tile::rows(kPlaces, [&](int place) {
      auto* weights = reinterpret_cast<float*>(place_taps()[place]);
      spread_taps(team, taps == nullptr ? nullptr : taps + place, place, weights);
      __syncwarp();
      const float own = weights[Tile::lane()];
      __syncwarp();
      weights[tap_slot(Tile::lane())] = own;
    });
  }

  template <class Load, class Store, class Between>
  CUBELET_DEVICE static void help(Shape shape, int row, Load load, Store store, Between between) {
    constexpr int kHeld = kEarlyCount / 4;  // fours of taps. More would leave no room for values
    const int x = Tile::lane();
    const bool inside = x < shape.x;
    Real held[4 * kHeld] = {};  // converting to double is slow, so it is not done for each row
    float4 taps[kMaxTaps / 4] = {};
    const auto weight = [&](int k) -> Real {
      const int i = tap_slot(k);
      return i < 4 * kHeld ? held[i] : element(taps[i >> 2], i);
    };
    const float4* place = place_taps()[0];
    Real result = 0;
    const auto store_last = [&](int wavefront) {
      if constexpr (!std::is_null_pointer_v<Store>) {
        const WavefrontRow last(shape, row, wavefront - 1);
        if (last.exists && inside) store(last.z, last.y, x, result);
      }
    };
    // After the last wavefront has been walked.
    const auto take_last = [&](int wavefront) {
      result = chains().results[row][x];
      if constexpr (!Tile::kInShared) {
        const WavefrontRow last(shape, row, wavefront - 1);
        if (last.exists && inside)
          Tile::tile()[Layout::at(last.z, last.y, x)] = last_wavefront().row(row)[x];
      }
    };
    const int count = wavefront_count(shape);
    CUBELET_NO_UNROLL
    for (int wavefront = 0; wavefront < count; ++wavefront) {
      const WavefrontRow at(shape, row, wavefront);
      if (at.exists) {
        if (at.y <= 2 || at.y + 1 == shape.y) {
          place = place_taps()[row_place(shape, at.z, at.y) * kPlacesX +
                               min(column_place(shape, x), kPlacesX - 1)];
          CUBELET_UNROLL
          for (int i = 0; i < kHeld; ++i) {
            const float4 four = place[i];
            Tile::few(4, [&](int n) { held[4 * i + n] = element(four, n); });
          }
        }
        const Real* here = Tile::tile() + Layout::at(at.z, at.y, x);
        FarGuess<Layout, Real> far;
        taps[kHeld] = place[kHeld];
        far.template add<false>(here, at.z, weight);
        CUBELET_UNROLL
        for (int i = kHeld + 1; i < kMaxTaps / 4; ++i) taps[i] = place[i];
        const Real own = inside ? load(at.z, at.y, x) : 0;
        if (wavefront > 0) meet();  // the last wavefront has been walked
        if constexpr (Tile::kInShared) {
          far.template add<true>(here, at.z, weight);
        } else {
          const bool has_behind = at.z > 0 && at.y + 1 < shape.y;
          const Real* above = last_wavefront().row(at.y > 0 ? row : kWavefrontRows);
          const Real* behind =
              last_wavefront().row(has_behind ? (row - 1) & (kWavefrontRows - 1) : kWavefrontRows);
          far.template add<true>(
              [=](Shape step) { return (step.z == 0 ? above : behind)[x + step.x]; }, weight);
        }
        take_last(wavefront);
        chains().links[row][x] =
            inside ? ChainLink<Real>{far.total(), own, weight(kLeftTap), weight(kSecondLeftTap)}
                   : ChainLink<Real>{};
      } else {
        if (wavefront > 0) meet();
        take_last(wavefront);
      }
      meet();
      between(wavefront);
      store_last(wavefront);
    }
    meet();
    take_last(count);
    store_last(count);
  }

  // Links past the end of a row are all zeros, and so are their values.
  template <bool kStores, class Settle>
  CUBELET_DEVICE static void walk(Shape shape, int wavefront, Settle settle) {
    constexpr int kStride = 16 / sizeof(Real);
    const int row = Tile::lane();
    const WavefrontRow at(shape, row, wavefront);
    const bool exists = row < kWavefrontRows && at.exists;
    const uint32_t missing = exists ? Tile::notes().mask[at.z * kEdge + at.y] : 0;
    const bool any_missing = __any_sync(kAllLanes, missing != 0);
    const ChainLink<Real>* links = chains().links[row & (kWavefrontRows - 1)];
    Real* values = Tile::kInShared ? Tile::tile() + Layout::at(at.z, at.y, 0)
                                   : last_wavefront().row(row & (kWavefrontRows - 1));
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
      } else if (shape.x == kEdge && Tile::kInShared) {
        CUBELET_UNROLL
        for (int x = 0; x < kEdge; x += kStride) stride(x, missing >> x);
      } else {
        CUBELET_NO_UNROLL
        for (int x = 0; x < shape.x; x += kStride) stride(x, missing >> x);
      }
    }
    __syncwarp();
  }
};

}  // namespace cubelet::cuda
