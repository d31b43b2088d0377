// Encodes turbo blocks in two launches. The first samples each block, and the second writes its
// record.
#include "cuda/turbo/turbo_team.cuh"

namespace cubelet::cuda {
namespace {

using Wide = unsigned long long;

constexpr int kSamplingWarps = 4;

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
  if (threadIdx.x % 32 != 0) return;
  uint32_t* record = job.records + job.task.brick.most_words_before(index);
  batch.items[job.first_block + index] = {block, job.task, start, record, 0, brick};
}

class EncodingWarps : public TurboWarps {
 public:
  CUBELET_DEVICE explicit EncodingWarps(TurboNotes* spare_notes)
      : TurboWarps(spare_notes), spare_notes_(spare_notes) {}

  CUBELET_DEVICE const turbo::TurboTask& task() const { return notes.task; }
  CUBELET_DEVICE const turbo::TurboBlock& block() const { return notes.block; }
  CUBELET_DEVICE const turbo::TurboRules& rules() const { return notes.rules; }

  template <auto kStage, class... Arguments>
  CUBELET_DEVICE auto call(Arguments... arguments) const {
    return run_apart<kStage>(spare_notes_, arguments...);
  }

  CUBELET_DEVICE uint32_t* claim(uint32_t word_count) const {
    if (is_first_lane()) notes.record_words = word_count;
    return in_global(notes.record);
  }

 private:
  // All that lasts from stage to stage is in the notes, so that each has the registers to itself.
  template <auto kStage, class... Arguments>
  __device__ __noinline__ static auto run_apart(TurboNotes* spare_notes, Arguments... arguments) {
    EncodingWarps team(spare_notes);
    return kStage(team, arguments...);
  }

  TurboNotes* spare_notes_;
};

// By one warp.
CUBELET_DEVICE void add_to_tally(const TurboNotes& notes, TurboBrickTally& tally) {
  const turbo::TurboTally own = turbo::tally_of(notes.state, notes.block.values.shape.z);
  if (!TurboWarps::is_first_lane()) return;
  turbo::TurboTally& all = tally.values;
  atomicMax(reinterpret_cast<Wide*>(&all.not_lowest), own.not_lowest);
  atomicMax(reinterpret_cast<Wide*>(&all.highest), own.highest);
  atomicMax(reinterpret_cast<Wide*>(&all.worst), own.worst);
  atomicAdd(reinterpret_cast<Wide*>(&all.squares), own.squares);
  atomicOr(reinterpret_cast<Wide*>(&all.findings), own.findings);
  atomicAdd(&tally.record_words, notes.record_words);
}

// A thread block owns one block at a time.
__global__ void __launch_bounds__(TurboPolicy::kThreads, TurboPolicy::kResident)
    encode_turbo_blocks(const __grid_constant__ TurboEncoding batch, TurboNotes* spare_notes) {
  int index = blockIdx.x;
  do {
    TurboEncodeItem& item = batch.items[batch.part.first_block + index];
    EncodingWarps team(spare_notes);
    TurboNotes& notes = team.notes;
    copy_by_threads(item.block, notes.block, 0);
    copy_by_threads(item.task, notes.task, 32);
    copy_by_threads(batch.rules, notes.rules, 64);
    if (threadIdx.x == 96) item.start.put_in(notes.state);
    if (threadIdx.x == 128) notes.record = item.record, notes.brick = item.brick;
    team.wait();
    turbo::encode_block(team);
    if (team.warp() == TurboPolicy::kWarps - 1) add_to_tally(notes, batch.tallies[notes.brick]);
    if (threadIdx.x == 0) item.record_words = notes.record_words;
  } while (move_to_next(index, batch.part.block_count));
}

}  // namespace

cudaError_t launch_turbo_encoder(const TurboGrid& grid, const TurboEncoding& batch) {
  const TurboPart& part = batch.part;
  sample_turbo_blocks<<<dim3(part.brick_count, divide_up(part.most_blocks, kSamplingWarps)),
                        32 * kSamplingWarps, 0, grid.stream>>>(batch);
  return launch_turbo_teams(encode_turbo_blocks, grid, part.block_count, batch);
}

}  // namespace cubelet::cuda
