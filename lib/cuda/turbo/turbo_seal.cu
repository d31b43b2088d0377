// Makes turbo bricks of their blocks' records, in two launches. The first places each brick and
// writes its head and index. The second brings the records there, and hashes them on the way.
#include "cuda/turbo/turbo_checksum.cuh"
#include "cuda/turbo/turbo_launch.hpp"

namespace cubelet::cuda {
namespace {

using SealingWarps = GpuLoops<8>;
constexpr int kResidentSlices = 4;

// All that the checksum covers.
CUBELET_DEVICE uint32_t hashed_words(const TurboEncoding& batch, int brick) {
  const TurboEncodeJob& job = batch.jobs[brick];
  return job.head_words + job.block_count + batch.tallies[brick].record_words;
}

// A thread block owns a brick.
__global__ void __launch_bounds__(SealingWarps::kThreads)
    place_turbo_bricks(const __grid_constant__ TurboEncoding batch) {
  SealingWarps team;
  const int own = batch.part.first_brick + blockIdx.x;
  const TurboEncodeJob job = batch.jobs[own];
  const turbo::TurboTally tally = batch.tallies[own].values;
  const uint64_t size = hashed_words(batch, own) + turbo::kChecksumWords;
  uint64_t start = 0;
  for (int i = team.thread(); i < own; i += team.kThreads)
    start += hashed_words(batch, i) + turbo::kChecksumWords;
  start = team.sum(start);
  const bool fits = start + size <= batch.room_words;
  if (threadIdx.x == 0) batch.outcomes[own] = {fits ? 4 * size : 0, tally};
  if (!fits) return;

  uint32_t* brick = in_global(batch.room + start);
  for (int i = team.thread(); i < job.head_words; i += team.kThreads) brick[i] = job.head[i];
  team.scan(
      job.block_count,
      [&](int i) { return static_cast<int>(batch.items[job.first_block + i].record_words); },
      [&](int i, int before, int words) { brick[job.head_words + i] = before + words; });
  if (threadIdx.x != 0) return;
  turbo::write_range(job.task.brick, tally, brick + job.first_scale_word);
  batch.tallies[own].words = brick;
}

// Finds the words of a brick where they lie now: its head and index in place, and its records
// apart.
class BrickWords {
 public:
  // By a whole warp. No index below `first` is asked for, nor any below an earlier one.
  CUBELET_DEVICE BrickWords(const TurboEncodeJob& job, const TurboEncodeItem* items,
                            const uint32_t* brick, uint32_t first)
      : next_(items + job.first_block), part_(brick), end_(job.head_words + job.block_count) {
    if (first < end_) return;
    const uint32_t* ends = brick + job.head_words;
    int passed = 0;
    for (int count = job.block_count; count > 1;) {
      count = divide_up(count, 32);
      const int last = min(passed + (SealingWarps::lane() + 1) * count, job.block_count) - 1;
      passed += count * __popc(__ballot_sync(kAllLanes, end_ + ends[last] <= first));
    }
    if (passed > 0) end_ += ends[passed - 1];
    next_ += passed;
    move_on();
  }

  CUBELET_DEVICE uint32_t at(uint32_t index) {
    CUBELET_NO_UNROLL
    while (index >= end_) move_on();
    return in_global(part_)[index];
  }

  CUBELET_DEVICE void load(uint32_t first, KibSummer::Words& words) {
    const bool lie_together = first + 32 * 7 < end_;
    const uint32_t* own = in_global(part_) + first;
    if (lie_together) {
      CUBELET_UNROLL
      for (int i = 0; i < 8; ++i) words[i] = own[32 * i];
    } else {
      CUBELET_UNROLL
      for (int i = 0; i < 8; ++i) words[i] = at(first + 32 * i);
    }
  }

 private:
  CUBELET_DEVICE void move_on() {
    part_ = in_global(next_)->record - end_;
    end_ += in_global(next_++)->record_words;
  }

  const TurboEncodeItem* next_;
  const uint32_t* part_;  // where word 0 would be, if the part in hand went back so far
  uint32_t end_;
};

// A thread block owns a slice of a brick's KiBs. The last of a brick's to end finishes it.
__global__ void __launch_bounds__(SealingWarps::kThreads, kResidentSlices)
    seal_turbo_bricks(const __grid_constant__ TurboEncoding batch) {
  constexpr int kSpanKibs = 16;
  __shared__ BrickHasher<SealingWarps::kWarps, kSpanKibs> hasher;
  SealingWarps team;
  const int own = batch.part.first_brick + blockIdx.x;
  const TurboEncodeJob& job = batch.jobs[own];
  if (batch.tallies[own].words == nullptr) return;
  uint32_t* brick = in_global(batch.tallies[own].words);
  uint64_t* sums = in_global(job.sums);
  const uint32_t size = hashed_words(batch, own);
  const Checksum checksum(reinterpret_cast<const uint8_t*>(brick), 4 * uint64_t{size},
                          batch.secret);
  const auto kib_count = static_cast<int>(checksum.whole_blocks());
  const int share = divide_up<int>(kib_count, gridDim.y * team.kWarps);
  const int first_kib = (blockIdx.y * team.kWarps + team.warp()) * share;
  if (const int end = min(first_kib + share, kib_count); first_kib < end) {
    const KibSummer summer(checksum);
    BrickWords source(job, batch.items, brick, 256U * first_kib);
    const auto load = [&](uint32_t first, KibSummer::Words& words) { source.load(first, words); };
    const auto store = [=](uint32_t first, const KibSummer::Words& words) {
      CUBELET_UNROLL
      for (int i = 0; i < 8; ++i) (brick + first)[32 * i] = words[i];
    };
    CUBELET_NO_UNROLL
    for (int kib = first_kib; kib < end; kib += KibSummer::kKibs)
      summer.run(kib, min(end - kib, KibSummer::kKibs), load, store, sums + 8 * kib);
  }
  team.wait();
  const bool is_last = team.share([&] {
    __threadfence();
    const bool ends = atomicAdd(&batch.tallies[own].sealed_slices, 1) + 1 == gridDim.y;
    __threadfence();
    return ends;
  });
  if (!is_last) return;

  const uint32_t rest = 256U * kib_count;
  BrickWords source(job, batch.items, brick, rest);
  team.items(size - rest, [&](int i) { brick[rest + i] = source.at(rest + i); });
  const uint64_t sum = hasher.run(checksum, [&](int kib, int count, uint64_t* to) {
    uint4 pairs[kSpanKibs / 8];
    const auto* from = reinterpret_cast<const uint4*>(sums + 8 * kib);
    CUBELET_UNROLL
    for (int i = 0; i < kSpanKibs / 8; ++i)
      pairs[i] = __ldcg(from + min(32 * i + team.lane(), 4 * count - 1));
    CUBELET_UNROLL
    for (int i = 0; i < kSpanKibs / 8; ++i)
      reinterpret_cast<uint4*>(to)[32 * i + team.lane()] = pairs[i];
  });
  if (threadIdx.x == 0) turbo::write_words(sum, turbo::kChecksumWords, brick + size);
}

}  // namespace

cudaError_t launch_turbo_placer(const TurboGrid& grid, const TurboEncoding& batch) {
  place_turbo_bricks<<<batch.part.brick_count, SealingWarps::kThreads, 0, grid.stream>>>(batch);
  return cudaGetLastError();
}

cudaError_t launch_turbo_sealer(const TurboGrid& grid, const TurboEncoding& batch) {
  const TurboPart& part = batch.part;
  const int slices =
      clamp(kResidentSlices * grid.multiprocessors / part.brick_count, 1, part.most_blocks);
  seal_turbo_bricks<<<dim3(part.brick_count, slices), SealingWarps::kThreads, 0, grid.stream>>>(
      batch);
  return cudaGetLastError();
}

}  // namespace cubelet::cuda
