// The predictor, for many whole blocks on each multiprocessor at once. A block's wavefronts follow
// one another, so one block cannot keep a multiprocessor busy; but a wavefront needs only the five
// before it, which take a tenth of a tile. Half a warp owns a block, and each of its lanes walks
// one row of the wavefront.
#pragma once

#include "cuda/team.cuh"

namespace cubelet::cuda {

using WavefrontWarps = GpuLoops<4>;
inline constexpr int kBlocksAtOnce = 2 * WavefrontWarps::kWarps;
inline constexpr int kKeptWavefronts = 6;
inline constexpr int kFours = kEdge / 4;  // in a row

// Of one warp. A row lies in fours, each beside those of the other lanes. The 33rd moves each four
// on by four banks, so that lanes can also go along a row.
struct Wavefronts {
  float4 of[kKeptWavefronts][kFours][33];
};

// A thread block's blocks are of one brick, and share its taps. Two of these fit an H100's
// multiprocessor.
struct Workroom {
  PlaceTaps taps[kPlaces];
  Wavefronts wavefronts[WavefrontWarps::kWarps];
};

CUBELET_DEVICE Workroom& workroom() {
  extern __shared__ __align__(64) std::byte dynamic_memory[];
  return *reinterpret_cast<Workroom*>(dynamic_memory);
}

CUBELET_DEVICE int lane_in_half() { return WavefrontWarps::lane() & 15; }

// Of each row, a lane moves two values: 16 apart, so that loads and stores are coalesced.
CUBELET_DEVICE int x_of(int i) { return lane_in_half() + 16 * i; }

// The calling half's part of its warp's Wavefronts, as one wavefront sees them.
class WavefrontRing {
 public:
  CUBELET_DEVICE explicit WavefrontRing(int wavefront)
      : wavefront_(wavefront),
        slot_(static_cast<int>(static_cast<uint32_t>(wavefront) % kKeptWavefronts)) {}

  // The calling lane's.
  [[nodiscard]] CUBELET_DEVICE WavefrontRow own_row() const {
    return {whole_block(), (WavefrontWarps::lane() - turn()) & 15, wavefront_};
  }
  // Of the row that a lane of this half walks.
  [[nodiscard]] CUBELET_DEVICE float& value(int lane, int x) const {
    float4* half = wavefronts().of[slot_][x >> 2] + (WavefrontWarps::lane() & 16);
    return reinterpret_cast<float*>(half)[4 * lane + (x & 3)];
  }
  // A bit for each lane of this half that has a row.
  [[nodiscard]] CUBELET_DEVICE uint32_t busy_lanes() const {
    return __ballot_sync(kAllLanes, own_row().exists) >> (WavefrontWarps::lane() & 16);
  }
  CUBELET_DEVICE static int lane_of(int z) { return (z + turn()) & 15; }

  // Replaces each number of the calling lane's row, if it has one, by settle(x, number, guess).
  // Whatever lies where a neighbour is absent is finite, and weighs 0.
  template <class Settle>
  CUBELET_DEVICE void walk(Settle settle) const {
    const WavefrontRow at = own_row();
    if (!at.exists) return;
    const PlaceTaps* places = workroom().taps + row_place(whole_block(), at.z, at.y) * kPlacesX;
    // By -z and 2 + y, with a four of zeros at each end. Those that no tap reads are never loaded.
    float4 near[3][4][kFours + 2] = {};
    const auto fetch = [&](int four) {
      CUBELET_UNROLL
      for (int row = 0; row < 12; ++row) {
        const int back = 2 * (row >> 2) + 2 - (row & 3);
        if (back >= 0 && back < kKeptWavefronts)
          near[row >> 2][row & 3][four + 1] = row_four(back, at.z - (row >> 2), four);
      }
    };
    float4 taps[kMaxTaps / 4] = {};
    const auto weight = [&](int k) { return element(taps[k >> 2], k); };
    RowEnd<float> end{};
    float decoded[4];
    fetch(0);
    CUBELET_UNROLL
    for (int x = 0; x < kEdge; ++x) {
      if (x % 4 == 0 && x + 4 < kEdge) fetch(x / 4 + 1);
      const int place = column_place(whole_block(), x);
      if (x == 0 || place != column_place(whole_block(), x - 1)) {
        CUBELET_UNROLL
        for (int i = 0; i < kMaxTaps / 4; ++i) taps[i] = places[place][i];
      }
      const auto value = [&](Shape step) {
        return element(near[-step.z][2 + step.y][(x + step.x + 4) >> 2], x + step.x + 4);
      };
      FarGuess<PlainLayout, float> far;
      far.add<false>(value, weight);
      far.add<true>(value, weight);
      const Guess<float> guess = end.guess(far.total(), weight(kLeftTap), weight(kSecondLeftTap));
      end = {decoded[x % 4] = settle(x, value(Shape{}), guess), end.left};
      if (x % 4 == 3) row_four(0, at.z, x / 4) = {decoded[0], decoded[1], decoded[2], decoded[3]};
    }
  }

 private:
  CUBELET_DEVICE static Wavefronts& wavefronts() {
    return workroom().wavefronts[WavefrontWarps::warp()];
  }
  // The second half's planes sit four lanes on, which keeps the halves off each other's banks.
  CUBELET_DEVICE static int turn() { return (WavefrontWarps::lane() & 16) / 4; }
  [[nodiscard]] CUBELET_DEVICE float4& row_four(int wavefronts_back, int z, int four) const {
    const int slot = slot_ - wavefronts_back;
    return wavefronts().of[slot < 0 ? slot + kKeptWavefronts : slot][four]
                          [(WavefrontWarps::lane() & 16) | lane_of(z)];
  }

  int wavefront_, slot_;
};

// Calls action(std::type_identity<C>()) if there is a converter C with loops of its own.
template <class Action>
CUBELET_DEVICE void with_fast_path_converter(Type type, ErrorMode error_mode, Action action) {
  if (error_mode == ErrorMode::kPointwise) {
    if (type == Type::kF32)
      action(std::type_identity<Logarithmic<Storage<uint32_t, true>, float>>());
    return;
  }
  with_storage(type, [&]<class S>(S) {
    if constexpr (kHasOwnLoops<S, float>) action(std::type_identity<Linear<S, float>>());
  });
}

// Places in a block are counted with 32 bits.
CUBELET_DEVICE bool has_short_pitches(const View& values) {
  return (values.plane_pitch | values.row_pitch) >> 26 == 0;
}

// A block's stored values, as half a warp moves them. The two halves of a warp work together.
template <class S>
class StoredRows {
 public:
  using Bits = typename S::Bits;

  // The calling lane's share, by the lane that walks each row.
  struct Share {
    typename S::Word of[kWavefrontRows][2];
  };

  CUBELET_DEVICE explicit StoredRows(const View& values)
      : first_(in_global(reinterpret_cast<Bits*>(values.data))),
        plane_pitch_(static_cast<uint32_t>(values.plane_pitch)),
        row_pitch_(static_cast<uint32_t>(values.row_pitch)) {}

  [[nodiscard]] CUBELET_DEVICE Bits* row(int z, int y) const { return first_ + offset_of(z, y); }

  // Calls body(lane, i, place) for the calling lane's share of a wavefront. If a lane has no row
  // there, the place is in the block's first.
  template <class Body>
  CUBELET_DEVICE void each(const WavefrontRing& ring, Body body) const {
    const WavefrontRow at = ring.own_row();
    const uint32_t own = at.exists ? offset_of(at.z, at.y) : 0;
    CUBELET_UNROLL
    for (int lane = 0; lane < kWavefrontRows; ++lane) {
      Bits* place = first_ + (__shfl_sync(kAllLanes, own, lane, kWavefrontRows) + x_of(0));
      body(lane, 0, place);
      body(lane, 1, place + 16);
    }
  }

  // By fetch(place).
  template <class Fetch>
  [[nodiscard]] CUBELET_DEVICE Share load(int wavefront, Fetch fetch) const {
    Share share;
    each(WavefrontRing(wavefront),
         [&](int lane, int i, const Bits* place) { share.of[lane][i] = fetch(place); });
    return share;
  }

  CUBELET_DEVICE void look_ahead(int wavefront) const {
    const WavefrontRow at(whole_block(), lane_in_half(), wavefront);
    if (!at.exists) return;
    const Bits* first = row(at.z, at.y);
    prefetch(first);
    if (S::kBits == 64) prefetch(first + kEdge / 2);
    prefetch(first + kEdge - 1);
  }

 private:
  [[nodiscard]] CUBELET_DEVICE uint32_t offset_of(int z, int y) const {
    return z * plane_pitch_ + y * row_pitch_;
  }

  Bits* first_;
  uint32_t plane_pitch_, row_pitch_;
};

CUBELET_DEVICE int wavefront_slices(const Batch& batch) {
  return static_cast<int>(gridDim.x) / batch.brick_count;
}

// The one whose blocks the calling thread block takes a share of.
CUBELET_DEVICE int own_brick(const Batch& batch) {
  return static_cast<int>(blockIdx.x) / wavefront_slices(batch);
}

// Each half of a warp calls body(work item) for a block that is_wanted(work item), with the brick's
// taps in place and a clear ring. If a warp has only one block, both halves do it alike.
template <class IsWanted, class Body>
CUBELET_DEVICE void for_block_pairs(const Batch& batch, IsWanted is_wanted, Body body) {
  WavefrontWarps team;
  const int brick = own_brick(batch);
  const Taps* taps = batch.bricks[brick].models[0].taps;
  team.rows(kPlaces, [&](int place) {
    spread_taps(team, taps == nullptr ? nullptr : taps + place, place,
                reinterpret_cast<float*>(workroom().taps[place]));
  });
  const int count = batch.jobs[brick].block_count();
  const int slices = wavefront_slices(batch);
  const int half = team.lane() / 16;
  for (int first = static_cast<int>(blockIdx.x) % slices * kBlocksAtOnce + 2 * team.uniform_warp();
       first < count; first += slices * kBlocksAtOnce) {
    const uint32_t wanted =
        __ballot_sync(kAllLanes, first + half < count && is_wanted(WorkItem{brick, first + half}));
    if (wanted == 0) continue;
    auto* fours = reinterpret_cast<float4*>(&workroom().wavefronts[team.warp()]);
    team.spread(sizeof(Wavefronts) / sizeof(float4), [=](int i) { fours[i] = {}; });
    __syncwarp();
    body(WorkItem{brick, first + (wanted == kAllLanes ? half : static_cast<int>(wanted >> 31))});
    __syncwarp();
  }
}

#define CUBELET_WAVEFRONT_KERNEL __global__ __launch_bounds__(WavefrontWarps::kThreads, 2)

template <class... Parameters, class... Arguments>
cudaError_t launch_wavefronts(cudaStream_t stream, void (*kernel)(Batch, Parameters...),
                              const Batch& batch, Arguments... arguments) {
  const int slices = divide_up(batch.block_count, kBlocksAtOnce * batch.brick_count);
  return launch_with_shared(stream, kernel, slices * batch.brick_count, WavefrontWarps::kThreads,
                            sizeof(Workroom), batch, arguments...);
}

}  // namespace cubelet::cuda
