// The decoder of the predictor's fast-path blocks. One kernel unpacks a block's codes to where its
// values will be, and the next turns them into values there.
#include "cuda/wavefront_ring.cuh"

namespace cubelet::cuda {
namespace {

using UnpackingTeam = GpuTeam<SharedFloat>;

// As with_fast_path_converter, if a value of the type has room for a code: a float for any, as
// twice the code, and an integer of 16 bits for a short one.
template <class Action>
CUBELET_DEVICE void with_roomy_converter(const ValueMap& map, Action action) {
  with_fast_path_converter(map.type, map.error_mode, [&]<class C>(std::type_identity<C> converter) {
    if constexpr (C::Stored::kBits >= 16) action(converter);
  });
}

CUBELET_DEVICE bool has_short_codes(const BlockCode& code) {
  constexpr int kMostClass = kFirstDenseClass + 15;
  constexpr CellPacking kWidest = packing_of(kMostClass);
  static_assert((kWidest.top() + kLargestEscape + 1) << kWidest.shift <= 1 << 16);
  const auto* fours = reinterpret_cast<const uint32_t*>(code.classes);
  uint32_t most = 0;
#pragma unroll 16
  for (int i = 0; i < kBlockCells / 4; ++i) most = __vmaxu4(most, fours[i]);
  return __vcmpgtu4(most, 0x01010101U * kMostClass) == 0 &&
         code.pieces[kGapPiece + int{kCodeList}].size == 0;
}

// Those for which decode_block would only predict, restore the level and convert.
CUBELET_DEVICE bool is_fast_path(const Batch& batch, WorkItem work_item) {
  const BrickJob& job = batch.jobs[work_item.brick];
  const Brick& brick = batch.bricks[work_item.brick];
  const BlockCode& code = batch.blocks_of(work_item.brick)[work_item.index].code;
  const BlockHeader& header = code.header;
  const bool is_integer = !is_float(brick.map.type);
  if (header.mode != Mode::kPredict &&
      !(header.mode == Mode::kExact && is_integer && header.numbering.kind == Numbering::kOrdered))
    return false;
  bool has_room = false;
  with_roomy_converter(brick.map, [&](auto) { has_room = true; });
  uint32_t outlier_bytes = 0;
  for (int list = 0; list <= kValueList; ++list)
    outlier_bytes += code.pieces[kGapPiece + list].size;
  return has_room && outlier_bytes == 0 && !header.masked && !header.has_second &&
         header.learned == (brick.models[0].taps != nullptr) && job.frame_count == 1 &&
         job.shape_of(work_item.index).count() == kBlockValues && has_short_pitches(job.values) &&
         !brick.map.wide && !brick.map.by_plane && (!is_integer || has_short_codes(code));
}

CUBELET_DEVICE int fast_path_count(const Batch& batch) {
  return batch.counters->queues[kFastPathQueue].count;
}

__global__ void queue_coded_blocks(const __grid_constant__ Batch batch) {
  with_own_work_item(batch, queue_of(Phase::kDecode, false), [&](WorkItem work_item) {
    batch.push(is_fast_path(batch, work_item) ? kFastPathQueue : kLeftOverQueue, work_item);
  });
}

// Each value's place gets its code, as with_roomy_converter says.
CUBELET_DEVICE bool unpack_to_values(UnpackingTeam& team) {
  constexpr float kStep = 2;
  const BlockCode& code = team.shared_state().code;
  const int sign_bytes = team.unpack(whole_block(), code, kStep);
  // Without nudges, nothing may follow the signs.
  if (sign_bytes != static_cast<int>(code.pieces[kSignPiece].size) ||
      !read_large_codes(team, whole_block(), kStep))
    return false;
  const View values = team.shared_state().site.values;
  with_roomy_converter(team.shared_state().map, [&]<class C>(std::type_identity<C>) {
    using S = typename C::Stored;
    team.each(whole_block(), [&](int z, int y, int x) {
      const float twice = team.tile()[UnpackingTeam::Layout::at(z, y, x)];
      write_value<S>(
          values, z, y, x,
          S::kFloat ? bit_cast<uint32_t>(twice) : __float2int_rn(twice / kStep) & 0xffff);
    });
  });
  return true;
}

// With fewer than `least` blocks, it leaves them all over.
__global__ __launch_bounds__(UnpackingTeam::kThreads,
                             1) void unpack_fast_path_blocks(const __grid_constant__ Batch batch,
                                                             int least) {
  UnpackingTeam team;
  const int count = fast_path_count(batch);
  for (int i = static_cast<int>(blockIdx.x); i < count; i += static_cast<int>(gridDim.x)) {
    const WorkItem work_item = batch.work_items_of(kFastPathQueue)[i];
    if (count < least) {
      if (team.thread() == 0) batch.push(kLeftOverQueue, work_item);
      continue;
    }
    take_coded_block(team, batch, work_item);
    if (!unpack_to_values(team)) team.once([&] { fail_block(batch, work_item.brick); });
  }
}

// From a block's codes to its values, in the predictor's mode or, for integers, in the exact one.
template <class C, class S = typename C::Stored>
class Restorer {
 public:
  CUBELET_DEVICE Restorer(const ValueMap& map, const BlockHeader& header)
      : converter_(map, map.scale),
        restored_(static_cast<float>(header.level), header.snaps),
        numberer_({}, map.type, {Numbering::kOrdered, header.numbering.shift}),
        level_(static_cast<uint64_t>(header.level)),
        is_exact_(!S::kFloat && header.mode == Mode::kExact) {}

  [[nodiscard]] CUBELET_DEVICE float miss(typename S::Word place) const {
    if constexpr (S::kFloat) return bit_cast<float>(static_cast<uint32_t>(place));
    return static_cast<float>(static_cast<int16_t>(place)) * (is_exact_ ? 1.0F : 2.0F);
  }
  [[nodiscard]] CUBELET_DEVICE float settle(float miss, Guess<float> guess) const {
    if constexpr (S::kFloat) return guess.value() + miss;
    return add_rounded(guess.value(), miss, is_exact_ ? kRoundsToWhole<float> : 0);
  }
  [[nodiscard]] CUBELET_DEVICE bool is_sound(float work) const {
    return absolute(work) < (is_exact_ ? kSmallInteger<float> : INFINITY);
  }
  [[nodiscard]] CUBELET_DEVICE typename S::Word value(float work) const {
    if (!is_exact_) return converter_.from_work(restored_(work), false);
    return static_cast<typename S::Word>(
        numberer_.bits(static_cast<int64_t>(__float2int_rn(work) + level_), 0));
  }

 private:
  C converter_;
  LevelRestorer<float> restored_;
  Numberer numberer_;
  uint64_t level_;
  bool is_exact_;
};

// By half a warp. False in a lane that meets a number which no encoder's block has.
template <class C, class S = typename C::Stored>
CUBELET_DEVICE bool predict_in_place(const View& values, const ValueMap& map,
                                     const BlockHeader& header) {
  const Restorer<C> restorer(map, header);
  const StoredRows<S> stored(values);
  const auto fetch = [](const auto* place) { return *place; };
  auto codes = stored.load(0, fetch);
  bool is_sound = true;
  CUBELET_NO_UNROLL
  for (int wavefront = 0; wavefront < wavefront_count(whole_block()); ++wavefront) {
    const WavefrontRing ring(wavefront);
    stored.look_ahead(wavefront + 3);
    const uint32_t busy = ring.busy_lanes();
    CUBELET_UNROLL
    for (int n = 0; n < 2 * kWavefrontRows; ++n) {
      if (has_bit(busy, n / 2))
        ring.value(n / 2, x_of(n % 2)) = restorer.miss(codes.of[n / 2][n % 2]);
    }
    __syncwarp();
    codes = stored.load(wavefront + 1, fetch);
    ring.walk([&](int, float miss, Guess<float> guess) { return restorer.settle(miss, guess); });
    __syncwarp();
    typename StoredRows<S>::Share decoded;
    CUBELET_UNROLL
    for (int n = 0; n < 2 * kWavefrontRows; ++n) {
      const float work = ring.value(n / 2, x_of(n % 2));
      is_sound &= restorer.is_sound(work);
      decoded.of[n / 2][n % 2] = restorer.value(work);
      // Or the compiler would give each value and its store a branch of their own.
      if constexpr (S::kBits <= 32) asm volatile("" : "+r"(decoded.of[n / 2][n % 2]));
    }
    stored.each(ring, [&](int lane, int i, auto* place) {
      if (has_bit(busy, lane)) *place = decoded.of[lane][i];
    });
  }
  return is_sound;
}

CUBELET_WAVEFRONT_KERNEL void finish_fast_path_blocks(const __grid_constant__ Batch batch,
                                                      int least) {
  WavefrontWarps team;
  const int brick = own_brick(batch);
  if (fast_path_count(batch) < least || batch.has_failed(team, brick)) return;
  for_block_pairs(
      batch, [&](WorkItem work_item) { return is_fast_path(batch, work_item); },
      [&](WorkItem work_item) {
        const View values = batch.jobs[brick].site(work_item.index).values;
        with_roomy_converter(batch.bricks[brick].map, [&]<class C>(std::type_identity<C>) {
          if (!predict_in_place<C>(values, batch.bricks[brick].map,
                                   batch.blocks_of(brick)[work_item.index].code.header))
            fail_block(batch, brick);
        });
      });
}

}  // namespace

cudaError_t launch_fast_path_decoder(const Launch& launch, const Batch& batch) {
  const int least = kLeastFastPathBlocksEach * launch.scratch.slot_count;
  cudaError_t status = launch_sorter(launch.stream, queue_coded_blocks, batch);
  if (status == cudaSuccess)
    status = launch_team<SharedFloat>(launch, unpack_fast_path_blocks, batch, least);
  return status == cudaSuccess
             ? launch_wavefronts(launch.stream, finish_fast_path_blocks, batch, least)
             : status;
}

}  // namespace cubelet::cuda
