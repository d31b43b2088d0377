// Decodes turbo bricks in two launches. The first reads the heads of bricks and records. The second
// decodes the blocks, and tests the checksums beside them.
#include "cuda/turbo/turbo_checksum.cuh"
#include "cuda/turbo/turbo_team.cuh"

namespace cubelet::cuda {
namespace {

constexpr int kOpeningWarps = 16;

__device__ TurboVerdict open_brick(const TurboDecodeJob& job, turbo::TurboBody& body) {
  if (job.size_bytes <= 5 || job.bytes[5] != static_cast<uint8_t>(Body::kTurbo))
    return TurboVerdict::kNotTurbo;
  if (reinterpret_cast<uintptr_t>(job.bytes) % 4 != 0) return TurboVerdict::kNotAligned;
  body = {job.target};
  const char* fault =
      turbo::open_body(reinterpret_cast<const uint32_t*>(job.bytes), job.size_bytes, body);
  return fault == nullptr ? TurboVerdict::kSound : TurboVerdict::kFaulty;
}

// A warp owns a block. In the next kernel, seven others would wait for it.
__global__ void __launch_bounds__(32 * kOpeningWarps, 2)
    open_turbo_blocks(const __grid_constant__ TurboDecoding batch) {
  __shared__ __align__(8) std::byte room[sizeof(turbo::TurboBody)];
  auto& body = *reinterpret_cast<turbo::TurboBody*>(room);
  GpuLoops<kOpeningWarps> team;
  TurboDecodeJob& job = batch.jobs[blockIdx.x];
  const TurboVerdict verdict = team.share([&] { return open_brick(job, body); });
  const bool is_open = verdict == TurboVerdict::kSound;
  if (blockIdx.y == 0 && threadIdx.x == 0) {
    job.is_open = is_open;
    if (!is_open) batch.verdicts[blockIdx.x] = verdict;
  }
  // A scale that is out of range spoils only values.
  bool is_sound =
      !is_open || turbo::has_sound_scales(body.brick, blockIdx.y * team.kThreads + team.thread(),
                                          gridDim.y * team.kThreads);
  if (const int index = blockIdx.y * kOpeningWarps + team.warp();
      index < job.target.block_count()) {
    TurboDecodeItem& item = batch.items[job.first_block + index];
    turbo::TurboRecord record{};
    if (is_open) {
      const turbo::TurboBlock block(body.brick, index);
      record = body.record(index);
      if (record.size > 0 && !turbo::open_record(block, record, item.outline)) record.size = 0;
      is_sound &= record.size > 0;
      if (team.is_first_lane()) item.block = block;
    }
    if (team.is_first_lane()) {
      item.record = record;
      item.brick = blockIdx.x;
    }
  }
  if (!is_sound) batch.verdicts[blockIdx.x] = TurboVerdict::kFaulty;
}

__device__ __noinline__ void check_brick(const TurboDecodeJob& job, const uint8_t* secret,
                                         TurboVerdict& verdict) {
  using Hasher = BrickHasher<TurboPolicy::kWarps, KibSummer::kKibs>;
  if (!job.is_open) return;
  const auto* words = in_global(reinterpret_cast<const uint32_t*>(job.bytes));
  const auto size_words = static_cast<uint32_t>(job.size_bytes / 4 - turbo::kChecksumWords);
  const Checksum checksum(job.bytes, 4 * uint64_t{size_words}, secret);
  const KibSummer summer(checksum);
  const auto load = [=](uint32_t first, KibSummer::Words& own) {
    CUBELET_UNROLL
    for (int i = 0; i < 8; ++i) own[i] = (words + first)[32 * i];
  };
  const uint64_t sum =
      reinterpret_cast<Hasher*>(turbo_memory)->run(checksum, [&](int kib, int count, uint64_t* to) {
        // Four rounds ahead.
        const uint32_t later = 256 * (kib + 4 * Hasher::kRoundKibs) + 32 * TurboWarps::lane();
        if (later + 16 < size_words) prefetch(words + later), prefetch(words + later + 16);
        summer.run(
            kib, count, load, [](uint32_t, const KibSummer::Words&) {}, to);
      });
  if (threadIdx.x == 0 && sum != turbo::read_words(words + size_words, turbo::kChecksumWords))
    verdict = TurboVerdict::kFaulty;
}

CUBELET_DEVICE void decode_item(TurboWarps& team, const TurboDecodeItem& item,
                                TurboVerdict* verdicts) {
  TurboNotes& notes = team.notes;
  copy_by_threads<turbo::TurboOutline>(item.outline, notes.state, 0);
  copy_by_threads(item.block, notes.block, 128);
  const turbo::TurboRecord record = item.record;
  if (record.size == 0) return;
  CUBELET_NO_UNROLL
  for (uint32_t at = 16 * team.thread(); at < record.size; at += 16 * team.kThreads)
    prefetch(record.words + at);
  team.once([&] { notes.state.is_malformed = false; });
  if (notes.state.head.kind == turbo::RecordKind::kCoded) team.fetch_runs(record.words);
  if (turbo::read_block(team, notes.block, record))
    return turbo::write_block(team, notes.block, record);
  if (threadIdx.x == 0) verdicts[item.brick] = TurboVerdict::kFaulty;
}

// A thread block owns the checksum of one brick, or one block, at a time.
__global__ void __launch_bounds__(TurboPolicy::kThreads, TurboPolicy::kResident)
    decode_turbo_blocks(const __grid_constant__ TurboDecoding batch, TurboNotes* spare_notes) {
  TurboWarps team(spare_notes);
  const int brick_count = batch.part.brick_count;
  int i = blockIdx.x;
  do {
    if (i < brick_count) {
      check_brick(batch.jobs[i], batch.secret, batch.verdicts[i]);
    } else {
      decode_item(team, batch.items[i - brick_count], batch.verdicts);
    }
  } while (move_to_next(i, brick_count + batch.part.block_count));
}

}  // namespace

cudaError_t launch_turbo_decoder(const TurboGrid& grid, const TurboDecoding& batch) {
  const TurboPart& part = batch.part;
  open_turbo_blocks<<<dim3(part.brick_count, divide_up(part.most_blocks, kOpeningWarps)),
                      32 * kOpeningWarps, 0, grid.stream>>>(batch);
  return launch_turbo_teams(decode_turbo_blocks, grid, part.brick_count + part.block_count, batch);
}

}  // namespace cubelet::cuda
