// The encoder of fast-path blocks. It writes what BlockEncoder would, and hands a block back to it
// if anything goes wrong.
#include "cuda/fast_path_queues.cuh"
#include "cuda/fast_path_values.cuh"

namespace cubelet::cuda {
namespace {

constexpr int kWorkItemParts = sizeof(FastPathWorkItem) / sizeof(uint4);

// By one warp. Past the end of the queue, `from` is null and the work item has no block.
CUBELET_DEVICE void copy_work_item(const FastPathWorkItem* from, FastPathWorkItem& to) {
  FastPathTeam::lanes(kWorkItemParts, [&](int i) {
    reinterpret_cast<uint4*>(&to)[i] = from ? reinterpret_cast<const uint4*>(from)[i] : uint4{};
  });
}

struct WorkItemSource {
  Queue* queue;  // null if the next work item has been fetched
  const FastPathWorkItem* work_items;

  // By one warp.
  CUBELET_DEVICE void operator()() const {
    if (queue == nullptr) return;
    const int count = queue->count;
    const int taken = FastPathTeam::is_first_lane() ? atomicAdd(&queue->next, 1) : 0;
    const int index = static_cast<int>(gridDim.x) + __shfl_sync(kAllLanes, taken, 0);
    copy_work_item(index < count ? work_items + index : nullptr, fast_path_work_items().next);
    __syncwarp();
    if (const Prediction* next = fast_path_work_items().next.prediction) {
      constexpr int kShare = sizeof next->codes / 32;
      prefetch_run(reinterpret_cast<const std::byte*>(next->codes) + FastPathTeam::lane() * kShare,
                   kShare);
    }
  }
};

CUBELET_DEVICE bool needs_values(const FastPathWorkItem& work_item) {
  return work_item.mode != Mode::kPredict || work_item.prediction == nullptr;
}

CUBELET_DEVICE void look_to_next() {
  const FastPathWorkItem& next = fast_path_work_items().next;
  if (needs_values(next)) FastPathTeam::look_ahead(next.values);
}

CUBELET_DEVICE void set_errors(Errors errors) {
  FastPathTeam::shared_state().code.relative_squared_error = errors.relative_squares;
  FastPathTeam::shared_state().code.worst_error = errors.worst;
}

CUBELET_DEVICE void start_code(Mode mode, int level) {
  const FastPathWorkItem& work_item = work_item_in_hand();
  BlockCode& code = FastPathTeam::shared_state().code;
  if (const int list = FastPathTeam::thread(); list < kNumberedLists) {
    code.pieces[kGapPiece + list] = code.pieces[kFieldPiece + list] = {};
    code.lists[list] = {};
  }
  if (FastPathTeam::thread() != 0) return;
  FastPathTeam::shared_state().site.values = work_item.values;
  code.pieces[kTailPiece] = {};
  code.header.mode = mode;
  code.header.step = 0;
  code.header.level = level;
  code.header.snaps = work_item.snaps;
  code.header.learned = mode == Mode::kPredict && work_item.taps != nullptr;
}

// Kept in shared memory, since the stages have no registers to spare.
struct ModeCandidates {
  Cost of_prediction;  // kUnaffordable if the transform has no candidate
  Cost of_codes;       // the transform's
};

CUBELET_DEVICE ModeCandidates& candidates() {
  __shared__ ModeCandidates own;
  return own;
}

CUBELET_DEVICE bool has_candidate() { return candidates().of_prediction < kUnaffordable; }

// Of the transform in hand, by its cost.
CUBELET_DEVICE bool loses(Cost cost) {
  return candidates().of_prediction < cost &&
         !ends_mode_decision(work_item_in_hand().mode, cost, kBlockValues);
}

enum class KernelProgress : uint8_t { kDeclined, kBeaten, kDone };

CUBELET_DEVICE KernelProgress done_if(bool packed) {
  return packed ? KernelProgress::kDone : KernelProgress::kDeclined;
}

CUBELET_DEVICE void load_codes(HalfCell& cell, const Prediction& prediction) {
  cell.load([codes = in_global(prediction.codes)](Shape at) {
    return __ldg(reinterpret_cast<const short4*>(codes + Prediction::row_start(at.z, at.y) + at.x));
  });
}

// False if a thread `declines`.
template <class CodeAt>
CUBELET_DEVICE bool pack_and_list(HalfCell& cell, bool declines, CodeAt code_at,
                                  WorkItemSource fetch_next) {
  FastPathTeam team;
  const Packed packed = cell.pack(declines, code_at, fast_path_codes(), fetch_next);
  if (packed == Packed::kHasLarge) list_large_codes(team, fast_path_codes(), team.notes().words);
  return packed != Packed::kDeclined;
}

// Each stage is a function, or the compiler would hold the addresses of all in registers at once.
__device__ __noinline__ KernelProgress pack_coefficients(WorkItemSource fetch_next) {
  HalfCell cell;
  const int step = cell.quantise(work_item_in_hand().is_average());
  if (FastPathTeam::thread() == 0)
    FastPathTeam::shared_state().code.header.step = static_cast<uint8_t>(step);
  const int own_cost = cell.classify();
  if (has_candidate()) {
    const int cost = FastPathTeam::sum(own_cost);
    if (loses(cost) && __syncthreads_and(cell.is_in_range()) != 0) return KernelProgress::kBeaten;
    if (FastPathTeam::thread() == 0) candidates().of_codes = cost;
  }
  const auto code_at = [per_step = 1 / step_size<float>(step)](int position) {
    return __float2int_rn(FastPathTeam::tile()[FastPathTeam::Layout::at(position)] * per_step);
  };
  return done_if(pack_and_list(cell, !cell.is_in_range(), code_at, fetch_next));
}

__device__ __noinline__ bool pack_residuals(WorkItemSource fetch_next) {
  FastPathTeam team;
  HalfCell cell;
  cell.load_from(fast_path_codes());
  const bool biased = is_biased(team, whole_block(), team.sum(cell.classify()));
  const auto code_at = [](int position) { return fast_path_codes()[position]; };
  return pack_and_list(cell, biased || !cell.is_in_range(), code_at, fetch_next);
}

__device__ __noinline__ Cost weigh_prediction(const Prediction& prediction) {
  HalfCell cell;
  load_codes(cell, prediction);
  const Cost cost = FastPathTeam::sum(cell.classify());
  if (prediction.leans && may_be_biased(whole_block(), cost)) return kUnaffordable;
  if (!work_item_in_hand().is_average()) return cost;
  return cost +
         max(least_rounding_cost(kBlockValues), error_cost(prediction.errors.relative_squares));
}

__device__ __noinline__ bool pack_prediction(WorkItemSource fetch_next) {
  const Prediction& prediction = *in_global(work_item_in_hand().prediction);
  const bool leans = prediction.leans;
  const int level = prediction.level;
  HalfCell cell;
  load_codes(cell, prediction);
  start_code(Mode::kPredict, level);
  if (FastPathTeam::thread() == 0) set_errors(prediction.errors);
  const int cost = cell.classify();
  const bool biased = leans && may_be_biased(whole_block(), FastPathTeam::sum(cost));
  const auto code_at = [&](int position) -> int {
    const Shape at = place_of(position);
    return prediction.codes[Prediction::row_start(at.z, at.y) + at.x];
  };
  return pack_and_list(cell, biased, code_at, fetch_next);
}

template <bool kInverse>
__device__ __noinline__ void lift_fast_path_block() {
  lift_whole_block<FastPathTeam, kInverse>();
}

// Declines if a value must be stored as it is.
__device__ __noinline__ KernelProgress list_outliers() {
  FastPathTeam team;
  RowOutliers own;
  work_item_in_hand().with_converter(
      [&]<class C>(std::type_identity<C>) { own = check_fast_path_block<C>(); });
  BlockNotes& notes = team.notes();
  uint32_t* nudged = outlier_rows(notes, kNudgeList);
  nudged[team.thread()] = own.nudged;
  falling_rows(notes)[team.thread()] = own.falling;
  outlier_rows(notes, kCorrectionList)[team.thread()] = own.corrected;
  const uint32_t found = team.any_bits((own.nudged != 0 ? 1U << kNudgeList : 0) |
                                       (own.corrected != 0 ? 1U << kCorrectionList : 0) |
                                       (own.beyond_mending != 0 ? 1U << kValueList : 0));
  if ((found >> kValueList & 1) != 0) return KernelProgress::kDeclined;
  if (has_candidate() &&
      loses(candidates().of_codes + mending_cost(team.sum(__popc(own.nudged)),
                                                 team.sum(__popc(own.corrected)), kBlockValues)))
    return KernelProgress::kBeaten;
  SharedState& shared_state = team.shared_state();
  if ((found >> kNudgeList & 1) != 0)
    write_nudges(team, shared_state.pool, whole_block(), nudged, falling_rows(notes),
                 shared_state.code);
  if ((found >> kCorrectionList & 1) != 0) write_outliers(team, kCorrectionList);
  return KernelProgress::kDone;
}

// Under ErrorMode::kAverage, where nothing is corrected.
__device__ __noinline__ KernelProgress weigh_errors() {
  FastPathTeam team;
  Errors own;
  work_item_in_hand().with_converter([&]<class C>(std::type_identity<C>) {
    if constexpr (C::kLinear) own = measure_fast_path_block<C>();
  });
  const Errors errors{team.sum(own.relative_squares), team.most(own.worst)};
  if (!(errors.worst < INFINITY)) return KernelProgress::kDeclined;
  if (has_candidate() && loses(candidates().of_codes + error_cost(errors.relative_squares)))
    return KernelProgress::kBeaten;
  team.once([&] { set_errors(errors); });
  return KernelProgress::kDone;
}

// By the predictor, where its own kernel could not serve.
__device__ __noinline__ bool predict_in_tile(WorkItemSource fetch_next) {
  FastPathTeam team;
  team.wait();
  stash_samples(team, whole_block());
  predict_forward(team, whole_block(), work_item_in_hand().taps, kMaxReach<float>,
                  fast_path_codes());
  return pack_residuals(fetch_next);
}

// In the work item's own mode. It fetches the next work item, unless it is beaten.
CUBELET_DEVICE KernelProgress pack_from_values(WorkItemSource fetch_next) {
  FastPathTeam team;
  const FastPathWorkItem& work_item = work_item_in_hand();
  const Cost candidate =
      work_item.prediction ? weigh_prediction(*work_item.prediction) : kUnaffordable;
  if (team.thread() == 0) candidates().of_prediction = candidate;
  int level = 0;
  work_item.with_converter(
      [&]<class C>(std::type_identity<C>) { level = load_fast_path_block<C>(); });
  start_code(work_item.mode, level);
  if (work_item.mode == Mode::kPredict) return done_if(predict_in_tile(fetch_next));
  if (work_item.mode == Mode::kWavelet) {
    lift_fast_path_block<false>();
  } else {
    team.tensor<false>(whole_block(), whole_block(), work_item.bases);
  }
  return pack_coefficients(fetch_next);
}

CUBELET_DEVICE KernelProgress decode_and_check() {
  FastPathTeam team;
  const FastPathWorkItem& work_item = work_item_in_hand();
  if (work_item.mode == Mode::kWavelet) {
    lift_fast_path_block<true>();
  } else if (work_item.mode == Mode::kBasis) {
    team.tensor<true>(whole_block(),
                      used_corner(team, team.shared_state().code.classes, whole_block()),
                      work_item.bases);
  }
  return work_item.is_average() ? weigh_errors() : list_outliers();
}

// Fetches the next work item on the way.
__device__ __noinline__ bool encode_fast_path_block(WorkItemSource fetch_next) {
  FastPathTeam team;
  KernelProgress progress =
      needs_values(work_item_in_hand()) ? pack_from_values(fetch_next) : KernelProgress::kBeaten;
  if (progress == KernelProgress::kDone) {
    look_to_next();
    progress = decode_and_check();
    if (progress == KernelProgress::kBeaten) progress = done_if(pack_prediction({}));
  } else if (progress == KernelProgress::kBeaten) {
    progress = done_if(pack_prediction(fetch_next));
    look_to_next();
  }
  if (progress == KernelProgress::kDeclined) return false;
  copy_record(team, team.shared_state().code, *work_item_in_hand().result);
  return true;
}

__global__ __launch_bounds__(FastPathTeam::kThreads,
                             1) void encode_fast_path_blocks(const __grid_constant__ Batch batch,
                                                             TeamScratch scratch,
                                                             const FastPathWorkItem* work_items) {
  FastPathTeam team;
  Queue& queue = batch.counters->queues[kFastPathQueue];
  if (static_cast<int>(blockIdx.x) >= queue.count) return;
  FastPathWorkItem& in_hand = fast_path_work_items().in_hand;
  if (team.warp() == 0) copy_work_item(work_items + blockIdx.x, in_hand);
  team.single_thread_tasks([&] { team.shared_state().code = {}; },
                           [&] { team.shared_state().pool = batch.pool; });
  clear_masks(team);
  team.with_scratch(scratch, [&] {
    while (in_hand.result != nullptr) {
      if (!encode_fast_path_block({&queue, work_items}))
        team.once([&] { batch.push(kLeftOverQueue, in_hand.work_item); });
      if (team.warp() == 0) copy_work_item(&fast_path_work_items().next, in_hand);
      team.wait();
    }
  });
}

size_t prediction_bytes(const Batch& batch) {
  return has_fast_path_predictor(batch) ? batch.whole_column_count * sizeof(Prediction) : 0;
}

}  // namespace

size_t fast_path_room_bytes(const Batch& batch) {
  return prediction_bytes(batch) + batch.block_count * sizeof(FastPathWorkItem);
}

cudaError_t launch_unusual_sorter(cudaStream_t stream, const Batch& batch) {
  return launch_sorter(stream, queue_unusual_blocks, batch);
}

cudaError_t launch_fast_path_blocks(const Launch& launch, const Batch& batch, std::byte* room) {
  auto* work_items = reinterpret_cast<FastPathWorkItem*>(room + prediction_bytes(batch));
  const cudaError_t status = launch_sorter(launch.stream, queue_fast_path_blocks, batch,
                                           reinterpret_cast<Prediction*>(room), work_items);
  if (status != cudaSuccess) return status;
  return launch_team<SharedFloat>(launch, encode_fast_path_blocks, batch, launch.scratch,
                                  work_items);
}

}  // namespace cubelet::cuda
