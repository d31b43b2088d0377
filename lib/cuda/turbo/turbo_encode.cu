// Encodes turbo bricks end to end, in two launches. Thread blocks take blocks in order, and each
// learns where its record goes from the sizes that those before it have announced.
#include "cuda/turbo/turbo_team.cuh"

namespace cubelet::cuda {
namespace {

using Wide = unsigned long long;

// A block's progress is its own size in words, and later the end of all up to it. That size takes
// in a brick's head and index for its first block, and the checksum for its last.
constexpr uint64_t kHasSize = uint64_t{1} << 62;
constexpr uint64_t kHasEnd = uint64_t{1} << 63;
constexpr uint64_t kCountBits = kHasSize - 1;

__device__ uint64_t await(const volatile uint64_t* progress, uint64_t flags) {
  uint64_t seen = *progress;
  while ((seen & flags) == 0) {
    __nanosleep(40);
    seen = *progress;
  }
  return seen;
}

class EncodingWarps : public TurboWarps {
 public:
  CUBELET_DEVICE EncodingWarps(const TurboEncoding& batch, TurboNotes* spare_notes)
      : TurboWarps(spare_notes), batch_(batch) {}

  // Every block before this one has been taken by a thread block that runs, so the waits end.
  CUBELET_DEVICE uint32_t* claim(uint32_t word_count) const {
    const int block = notes.ticket;
    const TurboEncodeJob& job = batch_.jobs[notes.brick];
    const int index = block - job.first_block;
    const uint32_t lead_words = index == 0 ? job.head_words + job.block_count : 0;
    const uint64_t size =
        lead_words + word_count + (index + 1 == job.block_count ? turbo::kChecksumWords : 0);
    volatile uint64_t* progress = batch_.progress;
    if (is_first_lane()) progress[block] = size | kHasSize;
    uint64_t start = 0;
    for (int nearest = block - 1; nearest >= 0; nearest -= 32) {
      const uint64_t seen =
          nearest < lane() ? kHasEnd : await(progress + nearest - lane(), kHasSize | kHasEnd);
      const uint32_t ends = __ballot_sync(kAllLanes, (seen & kHasEnd) != 0);
      start +=
          reduce_in_warp((ends & turbo::first_bits(lane())) == 0 ? seen & kCountBits : 0, Sum{});
      if (ends != 0) break;
    }
    if (is_first_lane()) {
      progress[block] = (start + size) | kHasEnd;
      notes.record_words = word_count;
    }
    return start + size <= batch_.room_words ? batch_.room + start + lead_words : nullptr;
  }

 private:
  const TurboEncoding& batch_;
};

__device__ uint64_t start_of(const TurboEncoding& batch, int block) {
  return block == 0 ? 0 : await(batch.progress + block - 1, kHasEnd) & kCountBits;
}

// While the first warp looks at its sample, the others have the values brought to the cache.
__device__ void prefetch_block(const View& values) {
  const int size = size_of(values.type);
  for (int row = threadIdx.x - 32; row >= 0 && row < values.shape.z * kEdge;
       row += TurboPolicy::kThreads - 32) {
    if (row % kEdge >= values.shape.y) continue;
    const std::byte* first = values.window({row / kEdge, row % kEdge, 0}, {}).data;
    prefetch(first);
    if (size == 8 && values.shape.x > 16) prefetch(first + 128);
  }
}

// A thread block owns one block at a time. It also sums the KiBs of the brick that lie wholly
// within its record, while they are still in the cache.
__global__ void __launch_bounds__(TurboPolicy::kThreads, TurboPolicy::kResident)
    encode_turbo_blocks(const __grid_constant__ TurboEncoding batch, TurboNotes* spare_notes) {
  EncodingWarps team(batch, spare_notes);
  TurboNotes& notes = team.notes;
  for (;;) {
    team.once([&] {
      notes.ticket = atomicAdd(batch.next_ticket, 1);
      if (notes.ticket >= batch.block_count) return;
      notes.brick = static_cast<int>(batch.progress[notes.ticket]);
      const TurboEncodeJob& job = batch.jobs[notes.brick];
      notes.block = turbo::TurboBlock(job.task.brick, notes.ticket - job.first_block);
    });
    if (notes.ticket >= batch.block_count) return;
    prefetch_block(notes.block.values);
    turbo::encode_block(team, batch.jobs[notes.brick].task, notes.block, batch.rules);
    const TurboEncodeJob& job = batch.jobs[notes.brick];
    if (team.warp() == TurboPolicy::kWarps - 1) {
      const turbo::TurboTally own = turbo::tally_of(notes.state, notes.block.values.shape.z);
      turbo::TurboTally& all = batch.tallies[notes.brick];
      if (team.is_first_lane()) {
        atomicMax(reinterpret_cast<Wide*>(&all.not_lowest), own.not_lowest);
        atomicMax(reinterpret_cast<Wide*>(&all.highest), own.highest);
        atomicMax(reinterpret_cast<Wide*>(&all.worst), own.worst);
        atomicAdd(reinterpret_cast<Wide*>(&all.squares), own.squares);
        notes.brick_start = start_of(batch, job.first_block);
      }
    }
    team.wait();
    const uint32_t* brick = batch.room + notes.brick_start;
    const uint64_t start = notes.state.record != nullptr ? 4 * (notes.state.record - brick) : 0;
    const uint64_t first = divide_up<uint64_t>(start, 1024);
    const uint64_t end =
        notes.state.record != nullptr ? (start + 4 * notes.record_words) / 1024 : 0;
    Checksum(reinterpret_cast<const uint8_t*>(brick), ~uint64_t{0}, batch.secret)
        .sum_blocks(team, first, max(first, end), job.sums);
  }
}

// A thread block owns a brick. It writes the head and the index, sums the KiBs that no one record
// holds, and ends with the checksum.
__global__ void __launch_bounds__(32 * TurboPolicy::kChecksumWarps)
    seal_turbo_bricks(const __grid_constant__ TurboEncoding batch) {
  __shared__ Checksum::Scratch scratch;
  GpuLoops<TurboPolicy::kChecksumWarps> team;
  const TurboEncodeJob& job = batch.jobs[blockIdx.x];
  const uint64_t start = start_of(batch, job.first_block);
  const uint64_t end = start_of(batch, job.first_block + job.block_count);
  const turbo::TurboTally tally = batch.tallies[blockIdx.x];
  if (threadIdx.x == 0)
    batch.outcomes[blockIdx.x] = {end <= batch.room_words ? 4 * (end - start) : 0, tally};
  if (end > batch.room_words) return;

  uint32_t* brick = batch.room + start;
  const int first_record = job.head_words + job.block_count;
  const uint64_t size_words = end - start - turbo::kChecksumWords;
  const auto end_of = [&](int block) {
    return min(start_of(batch, job.first_block + block + 1) - start, size_words);
  };
  team.tasks(first_record, [&](int i) {
    brick[i] = i < job.head_words
                   ? job.head[i]
                   : static_cast<uint32_t>(end_of(i - job.head_words) - first_record);
  });
  team.once([&] { turbo::write_range(job.task.brick, tally, brick + job.first_scale_word); });

  const Checksum checksum(reinterpret_cast<const uint8_t*>(brick), 4 * size_words, batch.secret);
  const int first_kibs = first_record / 256 + 1;
  team.tasks(4 * size_words > 240 ? 4 * (first_kibs + job.block_count) : 0, [&](int i) {
    const uint64_t kib = min<uint64_t>(
        i / 4 < first_kibs ? i / 4 : end_of(i / 4 - first_kibs) / 256, (size_words - 1) / 256);
    checksum.add_block(kib, i % 4, job.sums + 8 * kib + 2 * (i % 4));
  });
  const uint64_t sum = checksum.finish(team, job.sums, scratch);
  if (threadIdx.x == 0) turbo::write_words(sum, turbo::kChecksumWords, brick + size_words);
}

}  // namespace

cudaError_t launch_turbo_encoder(const TurboGrid& grid, const TurboEncoding& batch) {
  int shared_bytes = 0;
  if (const cudaError_t status = allow_turbo_tile(encode_turbo_blocks, grid, shared_bytes))
    return status;
  const int teams =
      min(batch.block_count, grid.multiprocessors * (grid.spare_notes != nullptr ? 1 : 3));
  encode_turbo_blocks<<<teams, TurboPolicy::kThreads, shared_bytes, grid.stream>>>(
      batch, grid.spare_notes);
  seal_turbo_bricks<<<batch.brick_count, 32 * TurboPolicy::kChecksumWarps, 0, grid.stream>>>(batch);
  return cudaGetLastError();
}

}  // namespace cubelet::cuda
