// One transform on its own. transform_blocks takes any block through the loads, layouts and stores
// that the codec uses. transform_whole_blocks adds a prefetch, to show what the transform can
// reach.
#include "core/stage.hpp"
#include "cuda/team.cuh"

namespace cubelet::cuda {
namespace {

template <class Policy>
CUBELET_TEAM_KERNEL void transform_blocks(Launch launch, Stage stage, const View* outputs) {
  Team<Policy> team;
  team.each_job(launch, [&](int index, const BlockJob& job, const ValueMap&, const auto* bases) {
    transform_block(team, stage, job, bases, outputs[index]);
  });
}

// Lane x of warp z owns the values (z, *, x) of a whole block, on their way in and on their way
// out.
class Column {
 public:
  using Owner = Team<SharedFloat>;

  CUBELET_DEVICE explicit Column(const View& values)
      : first_(reinterpret_cast<float*>(values.data) + Owner::warp() * values.plane_pitch +
               Owner::lane()),
        pitch_(values.row_pitch) {}

  CUBELET_DEVICE static float& in_tile(int y) {
    return Owner::tile()[Owner::Layout::at(Owner::warp(), y, Owner::lane())];
  }
  CUBELET_DEVICE void load(float (&registers)[kEdge]) const {
    CUBELET_UNROLL
    for (int y = 0; y < kEdge; ++y) registers[y] = __ldcs(first_ + y * pitch_);
  }
  CUBELET_DEVICE void store_from_tile() const {
    CUBELET_UNROLL
    for (int y = 0; y < kEdge; ++y) __stwb(first_ + y * pitch_, in_tile(y));
  }

 private:
  float* first_;
  int64_t pitch_;
};

// With so little to do between a block's load and its store, memory would idle. So the next block
// is on its way to the registers while this one is stored. Prefetching to L2 instead is 19% slower.
template <Stage kStage>
__global__ __launch_bounds__(Column::Owner::kThreads,
                             1) void transform_whole_blocks(Launch launch, const View* outputs) {
  struct Task {
    BlockJob job;
    View output;
  };
  Column::Owner team;
  // The descriptions of this block and the next two, which are also fetched ahead.
  auto* tasks = reinterpret_cast<Task*>(team.notes().mask);
  const int count = divide_up<int>(launch.job_count - blockIdx.x, gridDim.x);
  const auto describe = [&](int turn) {
    if (turn >= count) return;
    const int index = static_cast<int>(blockIdx.x + turn * gridDim.x);
    team.start_copy(launch.jobs[index], tasks[turn % 3].job);
    team.start_copy(outputs[index], tasks[turn % 3].output);
  };
  describe(0);
  __pipeline_wait_prior(0);
  team.wait();
  float registers[kEdge];
  Column(tasks[0].job.values).load(registers);
  describe(1);
  for (int turn = 0; turn < count; ++turn) {
    const Task& task = tasks[turn % 3];
    CUBELET_UNROLL
    for (int y = 0; y < kEdge; ++y) Column::in_tile(y) = registers[y];
    __pipeline_wait_prior(0);
    team.wait();
    describe(turn + 2);
    if constexpr (kStage == Stage::kWavelet || kStage == Stage::kInverseWavelet) {
      lift_whole_block<Tile<SharedFloat>, kStage == Stage::kInverseWavelet>();
    } else {
      transform_tile(team, kStage, whole_block(),
                     {static_cast<const Basis<float>*>(launch.bases), task.job.basis_index});
    }
    Column(tasks[min(turn + 1, count - 1) % 3].job.values).load(registers);
    Column(task.output).store_from_tile();
  }
}

}  // namespace

cudaError_t launch_transform(const Launch& launch, Stage stage, const View* outputs,
                             bool all_whole) {
  if (all_whole && launch.storage == TileStorage::kSharedFloat && stage != Stage::kInverseTensor) {
    const auto kernel = stage == Stage::kWavelet ? transform_whole_blocks<Stage::kWavelet>
                        : stage == Stage::kInverseWavelet
                            ? transform_whole_blocks<Stage::kInverseWavelet>
                            : transform_whole_blocks<Stage::kTensor>;
    return launch_team(
        launch, [=](auto) { return kernel; }, outputs);
  }
  return launch_team(
      launch, []<class Policy>(Policy) { return transform_blocks<Policy>; }, stage, outputs);
}

}  // namespace cubelet::cuda
