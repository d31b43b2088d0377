// Decodes turbo bricks in three launches: their heads, their blocks, and their checksums.
#include "cuda/turbo/turbo_team.cuh"

namespace cubelet::cuda {
namespace {

// A warp owns a brick.
__global__ void __launch_bounds__(32) open_turbo_bricks(TurboDecodeJob* jobs) {
  TurboDecodeJob& job = jobs[blockIdx.x];
  turbo::TurboBody body = job.body;
  TurboVerdict verdict = TurboVerdict::kSound;
  if (job.size_bytes <= 5 || job.bytes[5] != static_cast<uint8_t>(Body::kTurbo)) {
    verdict = TurboVerdict::kNotTurbo;
  } else if (reinterpret_cast<uintptr_t>(job.bytes) % 4 != 0) {
    verdict = TurboVerdict::kNotAligned;
  } else if (turbo::open_body(reinterpret_cast<const uint32_t*>(job.bytes), job.size_bytes, body) !=
                 nullptr ||
             !__all_sync(kAllLanes, turbo::has_sound_scales(body.brick, threadIdx.x, 32))) {
    verdict = TurboVerdict::kFaulty;
  }
  __syncwarp();
  if (threadIdx.x != 0) return;
  job.body = body;
  job.opening = verdict;
}

__device__ Checksum checksum_of(const TurboDecodeJob& job, const uint8_t* secret) {
  return {job.bytes, job.size_bytes - kChecksumBytes, secret};
}

// A thread block owns one block at a time. It first sums the KiBs of the brick that start within
// its record, which also brings the record to the cache.
__global__ void __launch_bounds__(TurboPolicy::kThreads, TurboPolicy::kResident)
    decode_turbo_blocks(const __grid_constant__ TurboDecoding batch, TurboNotes* spare_notes) {
  TurboWarps team(spare_notes);
  TurboNotes& notes = team.notes;
  for (int block = blockIdx.x; block < batch.block_count; block += gridDim.x) {
    TurboDecodeJob& job = batch.jobs[batch.brick_of_block[block]];
    if (job.opening != TurboVerdict::kSound) continue;
    const int index = block - job.first_block;
    const turbo::TurboRecord record = job.body.record(index);
    bool is_sound = record.size > 0;
    if (is_sound) {
      if (threadIdx.x == TurboPolicy::kThreads - 1)
        notes.block = turbo::TurboBlock(job.body.brick, index);
      const uint64_t start = reinterpret_cast<const uint8_t*>(record.words) - job.bytes;
      const uint64_t first = index == 0 ? 0 : divide_up<uint64_t>(start, 1024);
      const uint64_t end = job.size_bytes - kChecksumBytes > 240
                               ? divide_up<uint64_t>(start + 4 * uint64_t{record.size}, 1024)
                               : first;
      checksum_of(job, batch.secret).sum_blocks(team, first, end, job.sums);
      is_sound = turbo::read_block(team, notes.block, record);
    }
    if (is_sound) turbo::write_block(team, notes.block, record);
    if (!is_sound && threadIdx.x == 0) job.reading = TurboVerdict::kFaulty;
    if (block + gridDim.x < batch.block_count) team.wait();
  }
}

// A thread block owns a brick.
__global__ void __launch_bounds__(32 * TurboPolicy::kChecksumWarps)
    check_turbo_bricks(const __grid_constant__ TurboDecoding batch) {
  __shared__ Checksum::Scratch scratch;
  GpuLoops<TurboPolicy::kChecksumWarps> team;
  const TurboDecodeJob& job = batch.jobs[blockIdx.x];
  TurboVerdict verdict = job.opening != TurboVerdict::kSound ? job.opening : job.reading;
  if (verdict == TurboVerdict::kSound) {
    const auto* stored =
        reinterpret_cast<const uint32_t*>(job.bytes + job.size_bytes - kChecksumBytes);
    if (checksum_of(job, batch.secret).finish(team, job.sums, scratch) !=
        turbo::read_words(stored, turbo::kChecksumWords))
      verdict = TurboVerdict::kFaulty;
  }
  if (threadIdx.x == 0) batch.verdicts[blockIdx.x] = verdict;
}

}  // namespace

cudaError_t launch_turbo_decoder(const TurboGrid& grid, const TurboDecoding& batch) {
  int shared_bytes = 0;
  if (const cudaError_t status = allow_turbo_tile(decode_turbo_blocks, grid, shared_bytes))
    return status;
  const int teams = grid.spare_notes != nullptr ? min(batch.block_count, grid.multiprocessors)
                                                : batch.block_count;
  open_turbo_bricks<<<batch.brick_count, 32, 0, grid.stream>>>(batch.jobs);
  decode_turbo_blocks<<<teams, TurboPolicy::kThreads, shared_bytes, grid.stream>>>(
      batch, grid.spare_notes);
  check_turbo_bricks<<<batch.brick_count, 32 * TurboPolicy::kChecksumWarps, 0, grid.stream>>>(
      batch);
  return cudaGetLastError();
}

}  // namespace cubelet::cuda
