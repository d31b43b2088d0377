// Encodes turbo bricks end to end, in three launches. The first samples each block, the second
// writes the records in any order, and the third puts them in order and hashes them on the way.
#include "cuda/turbo/turbo_checksum.cuh"
#include "cuda/turbo/turbo_team.cuh"

namespace cubelet::cuda {
namespace {

using Wide = unsigned long long;

constexpr int kSamplingWarps = 4;
constexpr int kSealingWarps = 32;

// A warp owns a block. In the next kernel, seven others would wait for it.
__global__ void __launch_bounds__(32 * kSamplingWarps)
    sample_turbo_blocks(const __grid_constant__ TurboEncoding batch) {
  const int brick = batch.part.first_brick + blockIdx.x;
  const TurboEncodeJob& job = batch.jobs[brick];
  const int index = blockIdx.y * kSamplingWarps + threadIdx.x / 32;
  if (index >= job.block_count) return;
  const turbo::TurboBlock block(job.task.brick, index);
  turbo::TurboStart start;
  TurboWarps::with_type(block.values.type, [&]<class S>(S) {
    start = turbo::BlockChooser<S>(job.task, block, batch.rules).choose_from_sample();
  });
  if (threadIdx.x % 32 == 0) batch.items[job.first_block + index] = {block, start, brick, 0, 0};
}

class EncodingWarps : public TurboWarps {
 public:
  CUBELET_DEVICE EncodingWarps(const TurboEncoding& batch, TurboEncodeItem& item,
                               TurboNotes* spare_notes)
      : TurboWarps(spare_notes), batch_(batch), item_(item) {}

  CUBELET_DEVICE uint32_t* claim(uint32_t word_count) const {
    uint32_t place = 0;
    if (is_first_lane()) {
      item_.place = place = atomicAdd(&batch_.tallies[notes.brick].record_words, word_count);
      item_.size = word_count;
    }
    return batch_.jobs[notes.brick].records + __shfl_sync(kAllLanes, place, 0);
  }

 private:
  const TurboEncoding& batch_;
  TurboEncodeItem& item_;
};

// Each warp asks for the planes that it will round.
__device__ void prefetch_block(const View& values) {
  const int row_bytes = values.shape.x * size_of(values.type);
  if (TurboWarps::lane() >= values.shape.y) return;
  for (int z = TurboWarps::warp(); z < values.shape.z; z += TurboPolicy::kWarps) {
    const std::byte* first = values.window({z, TurboWarps::lane(), 0}, {}).data;
    CUBELET_NO_UNROLL
    for (int at = 0; at < row_bytes; at += 64) prefetch(first + at);
  }
}

// A thread block owns one block at a time.
__global__ void __launch_bounds__(TurboPolicy::kThreads, TurboPolicy::kResident)
    encode_turbo_blocks(const __grid_constant__ TurboEncoding batch, TurboNotes* spare_notes) {
  for (int index = blockIdx.x; index < batch.part.block_count; index += gridDim.x) {
    TurboEncodeItem& item = batch.items[batch.part.first_block + index];
    EncodingWarps team(batch, item, spare_notes);
    TurboNotes& notes = team.notes;
    copy_by_threads(item.block, notes.block, 0);
    if (threadIdx.x == 32) item.start.put_in(notes.state);
    if (threadIdx.x == 64) notes.brick = item.brick;
    team.wait();
    prefetch_block(notes.block.values);
    turbo::encode_block(team, batch.jobs[notes.brick].task, notes.block, batch.rules);
    if (team.warp() == TurboPolicy::kWarps - 1) {
      const turbo::TurboTally own = turbo::tally_of(notes.state, notes.block.values.shape.z);
      turbo::TurboTally& all = batch.tallies[notes.brick].values;
      if (team.is_first_lane()) {
        atomicMax(reinterpret_cast<Wide*>(&all.not_lowest), own.not_lowest);
        atomicMax(reinterpret_cast<Wide*>(&all.highest), own.highest);
        atomicMax(reinterpret_cast<Wide*>(&all.worst), own.worst);
        atomicAdd(reinterpret_cast<Wide*>(&all.squares), own.squares);
        atomicOr(reinterpret_cast<Wide*>(&all.findings), own.findings);
      }
    }
    if (index + gridDim.x < batch.part.block_count) team.wait();
  }
}

// Finds the words of a brick where they lie now: its head and index in place, and its records
// apart.
class BrickWords {
 public:
  // No index below `first` is asked for.
  __device__ BrickWords(const TurboEncodeJob& job, const TurboEncodeItem* items,
                        const uint32_t* brick, uint32_t first)
      : items_(items), records_(job.records), part_(brick), end_(job.head_words + job.block_count) {
    if (first < end_) return;
    const uint32_t* ends = brick + job.head_words;
    for (int count = job.block_count; count > 1; count -= count / 2)
      next_ += end_ + ends[next_ + count / 2 - 1] <= first ? count / 2 : 0;
    if (next_ > 0) end_ += ends[next_ - 1];
  }

  __device__ uint32_t operator()(uint32_t index) {
    CUBELET_NO_UNROLL
    for (; __builtin_expect(index >= end_, 0); end_ += items_[next_++].size)
      part_ = records_ + items_[next_].place - end_;
    return in_global(part_)[index];
  }

 private:
  const TurboEncodeItem* items_;
  const uint32_t* records_;
  const uint32_t* part_;  // where word 0 would be, if the part in hand went back so far
  uint32_t end_;
  int next_ = 0;
};

// A thread block owns a brick.
__global__ void __launch_bounds__(32 * kSealingWarps)
    seal_turbo_bricks(const __grid_constant__ TurboEncoding batch) {
  __shared__ BrickHasher<kSealingWarps> hasher;
  GpuLoops<kSealingWarps> team;
  const int own = batch.part.first_brick + blockIdx.x;
  const TurboEncodeJob& job = batch.jobs[own];
  const TurboEncodeItem* items = batch.items + job.first_block;
  const auto hashed_words = [&](int brick) -> uint32_t {
    return batch.jobs[brick].head_words + batch.jobs[brick].block_count +
           batch.tallies[brick].record_words;
  };
  const uint32_t size_words = hashed_words(own);
  uint64_t start = 0;
  for (int i = team.thread(); i < own; i += team.kThreads)
    start += hashed_words(i) + turbo::kChecksumWords;
  start = team.sum(start);
  const uint64_t end = start + size_words + turbo::kChecksumWords;
  const turbo::TurboTally& tally = batch.tallies[own].values;
  if (threadIdx.x == 0)
    batch.outcomes[own] = {end <= batch.room_words ? 4 * (end - start) : 0, tally};
  if (end > batch.room_words) return;

  uint32_t* brick = in_global(batch.room + start);
  for (int i = team.thread(); i < job.head_words; i += team.kThreads) brick[i] = job.head[i];
  team.scan(
      job.block_count, [&](int i) { return static_cast<int>(items[i].size); },
      [&](int i, int before, int size) { brick[job.head_words + i] = before + size; });
  if (threadIdx.x == 0) turbo::write_range(job.task.brick, tally, brick + job.first_scale_word);

  const Checksum checksum(reinterpret_cast<const uint8_t*>(brick), 4 * uint64_t{size_words},
                          batch.secret);
  const auto words_from = [&](uint32_t first) { return BrickWords(job, items, brick, first); };
  // The last KiB's sum may reach 16 words back.
  const uint32_t rest = max(256 * static_cast<uint32_t>(checksum.whole_blocks()), 16U) - 16;
  const uint32_t first_record = job.head_words + job.block_count;
  team.items(size_words - rest, [&](int i) {
    if (rest + i >= first_record) brick[rest + i] = words_from(rest + i)(rest + i);
  });
  const uint64_t sum = hasher.run(checksum, words_from, [&](uint32_t index, uint32_t word) {
    if (index - first_record < max(rest, first_record) - first_record) brick[index] = word;
  });
  if (threadIdx.x == 0) turbo::write_words(sum, turbo::kChecksumWords, brick + size_words);
}

}  // namespace

cudaError_t launch_turbo_encoder(const TurboGrid& grid, const TurboEncoding& batch) {
  const TurboPart& part = batch.part;
  sample_turbo_blocks<<<dim3(part.brick_count, divide_up(part.most_blocks, kSamplingWarps)),
                        32 * kSamplingWarps, 0, grid.stream>>>(batch);
  const cudaError_t status = launch_turbo_teams(encode_turbo_blocks, grid, part.block_count, batch);
  if (status != cudaSuccess) return status;
  seal_turbo_bricks<<<part.brick_count, 32 * kSealingWarps, 0, grid.stream>>>(batch);
  return cudaGetLastError();
}

}  // namespace cubelet::cuda
