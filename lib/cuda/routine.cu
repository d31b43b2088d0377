// The encoder of routine blocks. It writes what BlockEncoder would, and hands a block back to it if
// anything goes wrong.
#include "cuda/routine_cells.cuh"
#include "cuda/routine_queues.cuh"
#include "cuda/routine_values.cuh"

namespace cubelet::cuda {
namespace {

constexpr int kTicketParts = sizeof(RoutineTicket) / sizeof(uint4);

// By one warp. Past the end of the queue, `from` is null and the ticket has no block.
CUBELET_DEVICE void copy_ticket(const RoutineTicket* from, RoutineTicket& to) {
  RoutineTeam::lanes(kTicketParts, [&](int i) {
    reinterpret_cast<uint4*>(&to)[i] = from ? reinterpret_cast<const uint4*>(from)[i] : uint4{};
  });
}

struct TicketSource {
  Queue* queue;  // null if the next ticket has been fetched
  const RoutineTicket* tickets;

  // By one warp.
  CUBELET_DEVICE void operator()() const {
    if (queue == nullptr) return;
    const int count = queue->count;
    const int taken = RoutineTeam::is_first_lane() ? atomicAdd(&queue->next, 1) : 0;
    const int index = static_cast<int>(gridDim.x) + __shfl_sync(kAllLanes, taken, 0);
    copy_ticket(index < count ? tickets + index : nullptr, routine_tickets().next);
    __syncwarp();
    if (const Prediction* next = routine_tickets().next.prediction) {
      constexpr int kShare = sizeof next->codes / 32;
      prefetch_run(reinterpret_cast<const std::byte*>(next->codes) + RoutineTeam::lane() * kShare,
                   kShare);
    }
  }
};

CUBELET_DEVICE bool needs_values(const RoutineTicket& ticket) {
  return ticket.mode != Mode::kPredict || ticket.prediction == nullptr;
}

CUBELET_DEVICE void look_to_next() {
  const RoutineTicket& next = routine_tickets().next;
  if (needs_values(next)) RoutineTeam::look_ahead(next.values);
}

CUBELET_DEVICE void start_code(Mode mode, int level) {
  const RoutineTicket& ticket = ticket_in_hand();
  BlockCode& code = RoutineTeam::desk().code;
  if (const int list = RoutineTeam::thread(); list < kNumberedLists) {
    code.pieces[kGapPiece + list] = code.pieces[kFieldPiece + list] = {};
    code.lists[list] = {};
  }
  if (RoutineTeam::thread() != 0) return;
  RoutineTeam::desk().site.values = ticket.values;
  code.pieces[kTailPiece] = {};
  code.header.mode = mode;
  code.header.step = 0;
  code.header.level = level;
  code.header.snaps = ticket.snaps;
  code.header.learned = mode == Mode::kPredict && ticket.taps != nullptr;
}

// Kept in shared memory, since the stages have no registers to spare.
struct Rivalry {
  Cost of_prediction;  // kUnaffordable if the transform has no rival
  Cost of_codes;       // the transform's
};

CUBELET_DEVICE Rivalry& rivalry() {
  __shared__ Rivalry own;
  return own;
}

CUBELET_DEVICE bool has_rival() { return rivalry().of_prediction < kUnaffordable; }

// Of the transform in hand, by its cost.
CUBELET_DEVICE bool loses(Cost cost) {
  return rivalry().of_prediction < cost && !ends_contest(ticket_in_hand().mode, cost, kBlockValues);
}

enum class Progress : uint8_t { kDeclined, kBeaten, kDone };

CUBELET_DEVICE Progress done_if(bool packed) {
  return packed ? Progress::kDone : Progress::kDeclined;
}

// Each stage is a function, or the compiler would hold the addresses of all in registers at once.
__device__ __noinline__ Progress pack_coefficients(TicketSource fetch_next) {
  HalfCell cell;
  const int step = cell.quantise();
  if (RoutineTeam::thread() == 0) RoutineTeam::desk().code.header.step = static_cast<uint8_t>(step);
  const int own_cost = cell.classify();
  if (has_rival()) {
    const int cost = RoutineTeam::sum(own_cost);
    if (loses(cost) && __syncthreads_and(cell.is_in_range()) != 0) return Progress::kBeaten;
    if (RoutineTeam::thread() == 0) rivalry().of_codes = cost;
  }
  const auto code_at = [per_step = 1 / step_size<float>(step)](int position) {
    return __float2int_rn(RoutineTeam::tile()[RoutineTeam::Layout::at(position)] * per_step);
  };
  return done_if(cell.pack(!cell.is_in_range(), code_at, fetch_next));
}

__device__ __noinline__ bool pack_residuals(TicketSource fetch_next) {
  RoutineTeam team;
  HalfCell cell;
  cell.load(routine_codes());
  const bool biased = is_biased(team, whole_block(), team.sum(cell.classify()));
  const auto code_at = [](int position) { return routine_codes()[position]; };
  return cell.pack(biased || !cell.is_in_range(), code_at, fetch_next);
}

__device__ __noinline__ Cost weigh_prediction(const Prediction& prediction) {
  HalfCell cell;
  cell.load(prediction);
  const Cost cost = RoutineTeam::sum(cell.classify());
  return prediction.leans && may_be_biased(whole_block(), cost) ? kUnaffordable : cost;
}

__device__ __noinline__ bool pack_prediction(TicketSource fetch_next) {
  const Prediction& prediction = *in_global(ticket_in_hand().prediction);
  const bool leans = prediction.leans;
  const int level = prediction.level;
  HalfCell cell;
  cell.load(prediction);
  start_code(Mode::kPredict, level);
  const int cost = cell.classify();
  const bool biased = leans && may_be_biased(whole_block(), RoutineTeam::sum(cost));
  const auto code_at = [&](int position) -> int {
    const Shape at = place_of(position);
    return prediction.codes[Prediction::row_start(at.z, at.y) + at.x];
  };
  return cell.pack(biased, code_at, fetch_next);
}

template <bool kInverse>
__device__ __noinline__ void lift_routine_block() {
  lift_whole_block<RoutineTeam, kInverse>();
}

// Declines if a value must be stored as it is.
__device__ __noinline__ Progress list_outliers() {
  RoutineTeam team;
  RowOutliers own;
  with_routine_storage(ticket_in_hand().values.type,
                       [&]<class S>(S) { own = check_routine_block<S>(); });
  BlockNotes& notes = team.notes();
  uint32_t* nudged = outlier_rows(notes, kNudgeList);
  nudged[team.thread()] = own.nudged;
  falling_rows(notes)[team.thread()] = own.falling;
  outlier_rows(notes, kCorrectionList)[team.thread()] = own.corrected;
  const uint32_t found = team.any_bits((own.nudged != 0 ? 1U << kNudgeList : 0) |
                                       (own.corrected != 0 ? 1U << kCorrectionList : 0) |
                                       (own.beyond_mending != 0 ? 1U << kValueList : 0));
  if ((found >> kValueList & 1) != 0) return Progress::kDeclined;
  if (has_rival() &&
      loses(rivalry().of_codes + mending_cost(team.sum(__popc(own.nudged)),
                                              team.sum(__popc(own.corrected)), kBlockValues)))
    return Progress::kBeaten;
  Desk& desk = team.desk();
  if ((found >> kNudgeList & 1) != 0)
    write_nudges(team, desk.pool, whole_block(), nudged, falling_rows(notes), desk.code);
  if ((found >> kCorrectionList & 1) != 0) write_outliers(team, kCorrectionList);
  return Progress::kDone;
}

// By the predictor, where its own kernel could not serve.
__device__ __noinline__ bool predict_in_tile(TicketSource fetch_next) {
  RoutineTeam team;
  team.wait();
  stash_samples(team, whole_block());
  predict_forward(team, whole_block(), ticket_in_hand().taps, kMaxReach<float>, routine_codes());
  return pack_residuals(fetch_next);
}

// In the ticket's own mode. It fetches the next ticket, unless it is beaten.
CUBELET_DEVICE Progress pack_from_values(TicketSource fetch_next) {
  RoutineTeam team;
  const RoutineTicket& ticket = ticket_in_hand();
  const Cost rival = ticket.prediction ? weigh_prediction(*ticket.prediction) : kUnaffordable;
  if (team.thread() == 0) rivalry().of_prediction = rival;
  int level = 0;
  with_routine_storage(ticket.values.type, [&]<class S>(S) { level = load_routine_block<S>(); });
  start_code(ticket.mode, level);
  if (ticket.mode == Mode::kPredict) return done_if(predict_in_tile(fetch_next));
  if (ticket.mode == Mode::kWavelet) {
    lift_routine_block<false>();
  } else {
    team.tensor<false>(whole_block(), whole_block(), ticket.bases);
  }
  return pack_coefficients(fetch_next);
}

CUBELET_DEVICE Progress decode_and_check() {
  RoutineTeam team;
  const RoutineTicket& ticket = ticket_in_hand();
  if (ticket.mode == Mode::kWavelet) {
    lift_routine_block<true>();
  } else if (ticket.mode == Mode::kBasis) {
    team.tensor<true>(whole_block(), used_corner(team, team.desk().code.classes, whole_block()),
                      ticket.bases);
  }
  return list_outliers();
}

// Fetches the next ticket on the way.
__device__ __noinline__ bool encode_routine_block(TicketSource fetch_next) {
  RoutineTeam team;
  Progress progress =
      needs_values(ticket_in_hand()) ? pack_from_values(fetch_next) : Progress::kBeaten;
  if (progress == Progress::kDone) {
    look_to_next();
    progress = decode_and_check();
    if (progress == Progress::kBeaten) progress = done_if(pack_prediction({}));
  } else if (progress == Progress::kBeaten) {
    progress = done_if(pack_prediction(fetch_next));
    look_to_next();
  }
  if (progress == Progress::kDeclined) return false;
  copy_record(team, team.desk().code, *ticket_in_hand().result);
  return true;
}

__global__ __launch_bounds__(RoutineTeam::kThreads,
                             1) void encode_routine_blocks(const __grid_constant__ Batch batch,
                                                           TeamScratch scratch,
                                                           const RoutineTicket* tickets) {
  RoutineTeam team;
  Queue& queue = batch.counters->queues[kRoutineQueue];
  if (static_cast<int>(blockIdx.x) >= queue.count) return;
  RoutineTicket& in_hand = routine_tickets().in_hand;
  if (team.warp() == 0) copy_ticket(tickets + blockIdx.x, in_hand);
  team.errands([&] { team.desk().code = {}; }, [&] { team.desk().pool = batch.pool; });
  clear_masks(team);
  team.with_scratch(scratch, [&] {
    while (in_hand.result != nullptr) {
      if (!encode_routine_block({&queue, tickets}))
        team.once([&] { batch.push(kLeftOverQueue, in_hand.ticket); });
      if (team.warp() == 0) copy_ticket(&routine_tickets().next, in_hand);
      team.wait();
    }
  });
}

size_t prediction_bytes(const Batch& batch) {
  return has_routine_predictor(batch) ? batch.whole_column_count * sizeof(Prediction) : 0;
}

}  // namespace

size_t routine_room_bytes(const Batch& batch) {
  return prediction_bytes(batch) + batch.block_count * sizeof(RoutineTicket);
}

cudaError_t launch_unusual_sorter(cudaStream_t stream, const Batch& batch) {
  return launch_sorter(stream, queue_unusual_blocks, batch);
}

cudaError_t launch_routine_blocks(const Launch& launch, const Batch& batch, std::byte* room) {
  auto* tickets = reinterpret_cast<RoutineTicket*>(room + prediction_bytes(batch));
  const cudaError_t status = launch_sorter(launch.stream, queue_routine_blocks, batch,
                                           reinterpret_cast<Prediction*>(room), tickets);
  if (status != cudaSuccess) return status;
  return launch_team<SharedFloat>(launch, encode_routine_blocks, batch, launch.scratch, tickets);
}

}  // namespace cubelet::cuda
