// The stages that read a fast-path block's stored values. Warp z owns plane z.
#pragma once

#include "cuda/fast_path_work_item.cuh"

namespace cubelet::cuda {

template <class S>
CUBELET_DEVICE const typename S::Bits* own_plane(const View& values) {
  return in_global(reinterpret_cast<const typename S::Bits*>(values.data)) +
         FastPathTeam::warp() * values.plane_pitch;
}

// Calls use(y, bits) down the calling lane's column, with as many loads in flight as registers
// allow.
template <class S, class Use>
CUBELET_DEVICE void for_column(const View& values, Use use) {
  constexpr int kInFlight = S::kBits == 64 ? kEdge / 2 : kEdge;
  const int64_t pitch = values.row_pitch;
  const auto* next = own_plane<S>(values) + FastPathTeam::lane();
  CUBELET_UNROLL
  for (int first = 0; first < kEdge; first += kInFlight) {
    typename S::Word bits[kInFlight];
    CUBELET_UNROLL
    for (int i = 0; i < kInFlight; ++i, next += pitch) bits[i] = __ldg(next);
    CUBELET_UNROLL
    for (int i = 0; i < kInFlight; ++i) use(first + i, bits[i]);
  }
}

// As load_work and subtract_level. Returns the level. Each warp may read its own plane at once.
template <class C, class S = typename C::Stored>
__device__ __noinline__ int load_fast_path_block() {
  using GpuTeam = FastPathTeam;
  const FastPathWorkItem& work_item = work_item_in_hand();
  const auto converter = work_item.converter<C>();
  float work[kEdge];
  for_column<S>(work_item.values, [&](int y, auto bits) { work[y] = converter.to_work(bits); });
  if (work_item.rules.sinks_zeros) {
    CUBELET_UNROLL
    for (float& own : work) own = sunk(own);
  }
  int sum = 0;
  if (GpuTeam::warp() % 4 == kSampledPlane) {
    CUBELET_UNROLL
    for (int y = kSampledRow; y < kEdge; y += 4) sum += level_sample(work[y]);
  }
  const int level = GpuTeam::sum(sum) / kWholeBlockSamples;
  float* column = GpuTeam::tile() + GpuTeam::Layout::at(GpuTeam::warp(), 0, GpuTeam::lane());
  CUBELET_UNROLL
  for (int y = 0; y < kEdge; ++y)
    column[GpuTeam::Layout::at(0, y, 0)] = work[y] - static_cast<float>(level);
  __syncwarp();
  return level;
}

// A bit for each value of the calling thread's row.
struct RowOutliers {
  uint32_t nudged = 0;
  uint32_t falling = 0;
  uint32_t corrected = 0;  // with their steps in correction_steps()
  uint32_t beyond_mending = 0;
};

// The values of the calling thread's row that break the bound.
template <class C, bool kHasZeros, class S = typename C::Stored>
__device__ __noinline__ uint32_t find_failures(float level) {
  using GpuTeam = FastPathTeam;
  const FastPathWorkItem& work_item = work_item_in_hand();
  auto converter = work_item.converter<C>();
  if (!kHasZeros) converter.expect_no_zeros();
  const LevelRestorer restored(level, work_item.snaps);
  const float* column = GpuTeam::tile() + GpuTeam::Layout::at(GpuTeam::warp(), 0, GpuTeam::lane());
  uint32_t failed = 0;
  for_column<S>(work_item.values, [&](int y, auto original) {
    const float work = column[GpuTeam::Layout::at(0, y, 0)];
    if (!converter.keeps(kHasZeros ? restored(work) : work + level, original)) failed |= 1U << y;
  });
  return transposed(failed);
}

// As restore_offsets and check_bound, but it leaves tile() alone.
template <class C, class S = typename C::Stored>
__device__ __noinline__ RowOutliers check_fast_path_block() {
  using GpuTeam = FastPathTeam;
  using Word = typename S::Word;
  const FastPathWorkItem& work_item = work_item_in_hand();
  const auto level =
      static_cast<float>(static_cast<int>(GpuTeam::shared_state().code.header.level));
  uint32_t failed = work_item.has_zeros ? find_failures<C, C::kLinear>(level)
                                        : find_failures<C, !S::kFloat>(level);
  const auto converter = work_item.converter<C>();
  const LevelRestorer restored(level, work_item.snaps);
  const float* row = GpuTeam::tile() + GpuTeam::Layout::at(GpuTeam::warp(), GpuTeam::lane(), 0);
  const auto* originals =
      own_plane<S>(work_item.values) + GpuTeam::lane() * work_item.values.row_pitch;
  const float least = work_item.rules.keeps_zeros ? 0 : -1;  // zeros are mended in other ways
  RowOutliers found;
  int next_x = bit_length(failed) - 1;
  Word next = failed != 0 ? __ldg(originals + static_cast<uint32_t>(next_x)) : 0;
  CUBELET_NO_UNROLL
  for (uint32_t left = failed; left != 0;) {
    const uint32_t bit = 1U << next_x;
    const Word original = next;
    const float work = restored(row[next_x]);
    left ^= bit;
    next_x = bit_length(left) - 1;
    if (left != 0) next = __ldg(originals + static_cast<uint32_t>(next_x));
    const float wanted = converter.to_work(original);
    const float steps = steps_between(work, wanted);
    if (steps < 0) found.falling |= bit;
    if ((absolute(steps) == 1) & (absolute(wanted) > least) &
        converter.keeps(fma(2.0F, steps, work), original))
      found.nudged |= bit;
  }
  // The few that are left.
  const CorrectionRules rules{work_item.rules.keeps_zeros, work_item.rules.sinks_zeros};
  for (failed ^= found.nudged; failed != 0; failed &= failed - 1) {
    const int x = trailing_zeros(failed);
    const uint32_t bit = 1U << x;
    const Word original = originals[x];
    const Correction correction =
        find_correction(restored(row[x]), converter.to_work(original), rules, 0,
                        [=](float work) { return converter.keeps(work, original); });
    found.falling = correction.steps < 0 ? found.falling | bit : found.falling & ~bit;
    if (correction.is_nudge()) {
      found.nudged |= bit;
      continue;
    }
    GpuTeam team;
    correction_steps(team)[GpuTeam::thread() * kEdge + x] = static_cast<int16_t>(correction.steps);
    found.corrected |= bit;
    if (!correction.mends) found.beyond_mending |= bit;
  }
  return found;
}

// As measure_errors, for the calling thread's column. One that check_bound would not let pass is
// infinite.
template <class C, class S = typename C::Stored>
__device__ __noinline__ Errors measure_fast_path_block() {
  using GpuTeam = FastPathTeam;
  const FastPathWorkItem& work_item = work_item_in_hand();
  auto converter = work_item.converter<C>();
  converter.expect_no_zeros();
  const double per_bound = work_item.per_bound;
  const auto level =
      static_cast<float>(static_cast<int>(GpuTeam::shared_state().code.header.level));
  const float* column = GpuTeam::tile() + GpuTeam::Layout::at(GpuTeam::warp(), 0, GpuTeam::lane());
  Errors errors;
  bool holds = true;
  for_column<S>(work_item.values, [&](int y, auto original) {
    const auto bits = converter.from_work(column[GpuTeam::Layout::at(0, y, 0)] + level, false);
    holds &= converter.holds(bits, original);
    errors.add(converter.distance(bits, original), per_bound);
  });
  return holds ? errors : Errors{0, INFINITY};
}

}  // namespace cubelet::cuda
