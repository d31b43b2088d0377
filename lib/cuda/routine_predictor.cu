// Predicts routine blocks, many on each multiprocessor at once. A block's fronts follow one
// another, so one block cannot keep a multiprocessor busy; but a front needs only the five before
// it, which take a tenth of a tile. Half a warp owns a block, and each of its lanes walks one row
// of the front.
#include "cuda/routine_ticket.cuh"

namespace cubelet::cuda {
namespace {

using Warps = Loops<4>;
constexpr int kBlocksAtOnce = 2 * Warps::kWarps;
constexpr int kKeptFronts = 6;
constexpr int kFours = kEdge / 4;  // in a row

// Of one warp. A row lies in fours, each beside those of the other lanes. The 33rd moves each four
// on by four banks, so that lanes can also go along a row.
struct Fronts {
  float4 of[kKeptFronts][kFours][33];
};

// A thread block's blocks are of one brick, and share its taps. Two of these fit an H100's
// multiprocessor.
struct Workroom {
  PlaceTaps taps[kPlaces];
  RoutineTicket tickets[kBlocksAtOnce];
  Fronts fronts[Warps::kWarps];
};

CUBELET_DEVICE Workroom& workroom() {
  extern __shared__ __align__(64) std::byte dynamic_memory[];
  return *reinterpret_cast<Workroom*>(dynamic_memory);
}

CUBELET_DEVICE float element(float4 four, int i) {
  return (i & 2) != 0 ? ((i & 1) != 0 ? four.w : four.z) : ((i & 1) != 0 ? four.y : four.x);
}

CUBELET_DEVICE int lane_in_half() { return Warps::lane() & 15; }

template <class T, class Combine>
CUBELET_DEVICE T reduce_in_half(T value, Combine combine) {
  CUBELET_UNROLL
  for (int span = 8; span > 0; span /= 2)
    value = combine(value, __shfl_xor_sync(kAllLanes, value, span));
  return value;
}

// The calling half's part of its warp's Fronts, as one front sees them.
class FrontRing {
 public:
  CUBELET_DEVICE explicit FrontRing(int front)
      : front_(front), slot_(static_cast<int>(static_cast<uint32_t>(front) % kKeptFronts)) {}

  // The calling lane's.
  [[nodiscard]] CUBELET_DEVICE FrontRow own_row() const {
    return {whole_block(), (Warps::lane() - turn()) & 15, front_};
  }
  // Of the row that a lane of this half walks.
  [[nodiscard]] CUBELET_DEVICE float& value(int lane, int x) const {
    float4* half = fronts().of[slot_][x >> 2] + (Warps::lane() & 16);
    return reinterpret_cast<float*>(half)[4 * lane + (x & 3)];
  }
  CUBELET_DEVICE static int lane_of(int z) { return (z + turn()) & 15; }

  // The calling lane's row of work values becomes decoded ones. Returns twice the size of its
  // largest code. Whatever lies where a neighbour is absent is finite, and weighs 0.
  CUBELET_DEVICE float walk(Prediction& out) const {
    const FrontRow at = own_row();
    if (!at.exists) return 0;
    const PlaceTaps* places = workroom().taps + row_place(whole_block(), at.z, at.y) * kPlacesX;
    auto* codes =
        reinterpret_cast<uint4*>(in_global(out.codes) + Prediction::row_start(at.z, at.y));
    // By -z and 2 + y, with a four of zeros at each end. Those that no tap reads are never loaded.
    float4 near[3][4][kFours + 2] = {};
    const auto fetch = [&](int four) {
      CUBELET_UNROLL
      for (int row = 0; row < 12; ++row) {
        const int back = 2 * (row >> 2) + 2 - (row & 3);
        if (back >= 0 && back < kKeptFronts)
          near[row >> 2][row & 3][four + 1] = row_four(back, at.z - (row >> 2), four);
      }
    };
    float4 taps[kMaxTaps / 4] = {};
    const auto weight = [&](int k) { return element(taps[k >> 2], k); };
    RowEnd<float> end{};
    float largest = 0;
    float decoded[4];
    uint32_t shorts[8];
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
      const float twice = guess.twice_code(value(Shape{}));
      end = {decoded[x % 4] = guess.value() + twice, end.left};
      largest = fmaxf(largest, fabsf(twice));
      shorts[x % 8] = bit_cast<uint32_t>(twice + kRoundsToEven<float>);  // ends in the code's bits
      if (x % 4 == 3) row_four(0, at.z, x / 4) = {decoded[0], decoded[1], decoded[2], decoded[3]};
      const auto pair = [&](int i) { return __byte_perm(shorts[i], shorts[i + 1], 0x5410); };
      if (x % 8 == 7) codes[x / 8] = {pair(0), pair(2), pair(4), pair(6)};
    }
    return largest;
  }

 private:
  CUBELET_DEVICE static Fronts& fronts() { return workroom().fronts[Warps::warp()]; }
  // The second half's planes sit four lanes on, which keeps the halves off each other's banks.
  CUBELET_DEVICE static int turn() { return (Warps::lane() & 16) / 4; }
  [[nodiscard]] CUBELET_DEVICE float4& row_four(int fronts_back, int z, int four) const {
    const int slot = slot_ - fronts_back;
    return fronts()
        .of[slot < 0 ? slot + kKeptFronts : slot][four][(Warps::lane() & 16) | lane_of(z)];
  }

  int front_, slot_;
};

// By half a warp. A lane takes two values of each row: 16 apart, so that loads are coalesced.
template <class S>
class BlockPredictor {
 public:
  CUBELET_DEVICE explicit BlockPredictor(const RoutineTicket& ticket)
      : converter_(ticket.converter<S>()),
        first_(in_global(reinterpret_cast<const Bits*>(ticket.values.data))),
        plane_pitch_(static_cast<uint32_t>(ticket.values.plane_pitch)),
        row_pitch_(static_cast<uint32_t>(ticket.values.row_pitch)),
        has_zeros_(__any_sync(kAllLanes, ticket.has_zeros) != 0),
        sinks_zeros_(ticket.rules.sinks_zeros),
        snaps_(ticket.snaps) {}

  // The two halves of a warp call this together.
  CUBELET_DEVICE void run(Prediction& out) {
    const int level = find_level();
    level_ = static_cast<float>(level);
    float largest = 0;
    bool holds = true;
    BiasSum bias;
    Originals originals = load(FrontRing(0));
    CUBELET_NO_UNROLL
    for (int front = 0; front < front_count(whole_block()); ++front) {
      const FrontRing ring(front);
      look_ahead(front + 3);
      has_zeros_ ? put_work<true>(originals, ring) : put_work<false>(originals, ring);
      __syncwarp();
      largest = fmaxf(largest, ring.walk(out));
      __syncwarp();
      const Originals next = load(FrontRing(front + 1));  // they arrive during the check
      holds &= has_zeros_ ? all_keep<true>(ring, originals) : all_keep<false>(ring, originals);
      add_bias(ring, FrontRows(whole_block(), front), bias);
      originals = next;
    }
    const int faults = reduce_in_half(holds && largest <= 2 * INT16_MAX ? 0 : 1, Sum());
    bias.sum = reduce_in_half(bias.sum, Sum());
    if (lane_in_half() != 0) return;
    out.level = level;
    out.is_usable = faults == 0;
    out.leans = bias.is_large(kWholeBlockSamples);
  }

 private:
  using Bits = typename S::Bits;
  using Word = typename S::Word;
  struct Originals {
    Word of[kFrontRows][2];
  };

  CUBELET_DEVICE static int x_of(int i) { return lane_in_half() + 16 * i; }
  [[nodiscard]] CUBELET_DEVICE uint32_t offset_of(int z, int y) const {
    return z * plane_pitch_ + y * row_pitch_;
  }
  [[nodiscard]] CUBELET_DEVICE const Bits* row_at(int z, int y) const {
    return first_ + offset_of(z, y);
  }
  template <bool kHasZeros = true>
  [[nodiscard]] CUBELET_DEVICE float work(Word bits) const {
    const float own = converter_.to_work(bits);
    return kHasZeros && sinks_zeros_ ? sunk(own) : own;
  }
  [[nodiscard]] CUBELET_DEVICE float work_at(int z, int y, int i) const {
    return work(__ldg(row_at(z, y) + x_of(i)));
  }

  // A lane that has no row in this front gets the block's first, and leaves it as it is.
  [[nodiscard]] CUBELET_DEVICE Originals load(const FrontRing& ring) const {
    Originals originals;
    const FrontRow at = ring.own_row();
    const uint32_t own = at.exists ? offset_of(at.z, at.y) : 0;
    const Bits* column = first_ + x_of(0);
    CUBELET_UNROLL
    for (int lane = 0; lane < kFrontRows; ++lane) {
      const Bits* place = column + __shfl_sync(kAllLanes, own, lane, kFrontRows);
      originals.of[lane][0] = __ldg(place);
      originals.of[lane][1] = __ldg(place + 16);
    }
    return originals;
  }

  template <bool kHasZeros>
  CUBELET_DEVICE void put_work(const Originals& originals, const FrontRing& ring) const {
    CUBELET_UNROLL
    for (int n = 0; n < 2 * kFrontRows; ++n)
      ring.value(n / 2, x_of(n % 2)) = work<kHasZeros>(originals.of[n / 2][n % 2]) - level_;
  }

  template <bool kHasZeros>
  [[nodiscard]] CUBELET_DEVICE bool all_keep(const FrontRing& ring,
                                             const Originals& originals) const {
    auto converter = converter_;
    if (!kHasZeros) converter.expect_no_zeros();
    const LevelRestorer restored(level_, snaps_);
    bool all = true;
    CUBELET_UNROLL
    for (int n = 0; n < 2 * kFrontRows; ++n) {
      const float decoded = ring.value(n / 2, x_of(n % 2));
      all &= converter.keeps(kHasZeros ? restored(decoded) : decoded + level_,
                             originals.of[n / 2][n % 2]);
    }
    return all;
  }

  CUBELET_DEVICE void look_ahead(int front) const {
    const FrontRow at(whole_block(), lane_in_half(), front);
    if (!at.exists) return;
    const Bits* row = row_at(at.z, at.y);
    prefetch(row);
    if (S::kBits == 64) prefetch(row + kEdge / 2);
    prefetch(row + kEdge - 1);
  }

  [[nodiscard]] CUBELET_DEVICE int find_level() const {
    int sum = 0;
    CUBELET_NO_UNROLL
    for (int z = kSampledPlane; z < kEdge; z += 4) {
      CUBELET_UNROLL
      for (int n = 0; n < 16; ++n) sum += level_sample(work_at(z, kSampledRow + n / 2 * 4, n % 2));
    }
    return reduce_in_half(sum, Sum()) / kWholeBlockSamples;
  }

  CUBELET_DEVICE void add_bias(const FrontRing& ring, const FrontRows& rows, BiasSum& bias) const {
    if ((rows.front - 2 * kSampledPlane - kSampledRow) % 4 != 0) return;
    const int first = (kSampledPlane - rows.first) & 3;
    CUBELET_UNROLL
    for (int n = 0; n < 8; ++n) {
      const int row = first + n / 2 * 4;
      const int z = rows.z(min(row, rows.count - 1));
      const float error = ring.value(FrontRing::lane_of(z), x_of(n % 2)) -
                          (work_at(z, rows.front - 2 * z, n % 2) - level_);
      bias.add(row < rows.count ? error : 0);
    }
  }

  Linear<S, float> converter_;
  const Bits* first_;
  uint32_t plane_pitch_, row_pitch_;
  bool has_zeros_;  // in either half
  bool sinks_zeros_, snaps_;
  float level_ = 0;
};

CUBELET_DEVICE bool is_wanted(const Batch& batch, Ticket ticket) {
  return ticket.index < batch.jobs[ticket.brick].block_count() &&
         !batch.blocks_of(ticket.brick)[ticket.index].plan.flat &&
         !batch.bricks[ticket.brick].learning.has_trial(ticket.index) && is_routine(batch, ticket);
}

// By one warp, for a block and the next. If only one is wanted, both halves do it alike.
CUBELET_DEVICE void predict_pair(const Batch& batch, Ticket ticket, Prediction* predictions) {
  const int half = Warps::lane() / 16;
  const uint32_t wanted =
      __ballot_sync(kAllLanes, is_wanted(batch, {ticket.brick, ticket.index + half}));
  if (wanted == 0) return;
  ticket.index += wanted == kAllLanes ? half : static_cast<int>(wanted >> 31);
  RoutineTicket& own = workroom().tickets[Warps::thread() / 16];
  if (lane_in_half() == 0) fill_ticket(batch, ticket, nullptr, own);
  auto* fours = reinterpret_cast<float4*>(&workroom().fronts[Warps::warp()]);
  Warps::spread(sizeof(Fronts) / sizeof(float4), [=](int i) { fours[i] = {}; });
  __syncwarp();
  with_routine_storage(own.values.type, [&]<class S>(S) {
    BlockPredictor<S>(own).run(predictions[batch.jobs[ticket.brick].first_block + ticket.index]);
  });
  __syncwarp();
}

// Each brick has `slices` thread blocks.
__global__ __launch_bounds__(Warps::kThreads,
                             2) void predict_routine_blocks(const __grid_constant__ Batch batch,
                                                            int slices, Prediction* predictions) {
  const int brick = static_cast<int>(blockIdx.x) / slices;
  if (__syncthreads_or(batch.pool.is_spent()) != 0) return;
  if (!has_predictions(batch, brick)) return;
  Warps team;
  const Taps* taps = batch.bricks[brick].models[0].taps;
  team.rows(kPlaces, [&](int place) {
    spread_taps(team, taps == nullptr ? nullptr : taps + place, place,
                reinterpret_cast<float*>(workroom().taps[place]));
  });
  for (int index = static_cast<int>(blockIdx.x) % slices * kBlocksAtOnce + 2 * team.warp();
       index < batch.jobs[brick].block_count(); index += slices * kBlocksAtOnce) {
    predict_pair(batch, {brick, index}, predictions);
  }
}

}  // namespace

cudaError_t launch_routine_predictor(cudaStream_t stream, const Batch& batch, std::byte* room) {
  const cudaError_t status = cudaFuncSetAttribute(
      predict_routine_blocks, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Workroom));
  if (status != cudaSuccess) return status;
  const int slices = divide_up(batch.block_count, kBlocksAtOnce * batch.brick_count);
  predict_routine_blocks<<<slices * batch.brick_count, Warps::kThreads, sizeof(Workroom), stream>>>(
      batch, slices, reinterpret_cast<Prediction*>(room));
  return cudaGetLastError();
}

}  // namespace cubelet::cuda
