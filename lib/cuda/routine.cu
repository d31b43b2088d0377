// The encoder of routine blocks. It writes what BlockEncoder would, and hands a block back to it if
// anything goes wrong.
#include "cuda/routine_cells.cuh"
#include "cuda/routine_values.cuh"

namespace cubelet::cuda {
namespace {

constexpr int kSortingThreads = 64;

__global__ void sort_tickets(const __grid_constant__ Batch batch, RoutineTicket* tickets) {
  const int queue = queue_of(Phase::kEncode, false);
  const int i = static_cast<int>(blockIdx.x * kSortingThreads + threadIdx.x);
  if (i < batch.counters->queues[queue].count && !batch.pool.is_spent())
    sort_ticket(batch, batch.tickets_of(queue)[i], tickets);
}

constexpr int kTicketParts = sizeof(RoutineTicket) / sizeof(uint4);

// By one warp. Past the end of the queue, `from` is null and the ticket has no block.
CUBELET_DEVICE void copy_ticket(const RoutineTicket* from, RoutineTicket& to) {
  RoutineTeam::lanes(kTicketParts, [&](int i) {
    reinterpret_cast<uint4*>(&to)[i] = from ? reinterpret_cast<const uint4*>(from)[i] : uint4{};
  });
}

struct TicketSource {
  Queue* queue;
  const RoutineTicket* tickets;

  // By one warp.
  CUBELET_DEVICE void operator()() const {
    const int count = queue->count;
    const int taken = RoutineTeam::is_first_lane() ? atomicAdd(&queue->next, 1) : 0;
    const int index = static_cast<int>(gridDim.x) + __shfl_sync(kAllLanes, taken, 0);
    copy_ticket(index < count ? tickets + index : nullptr, routine_tickets().next);
  }
};

// Each stage is a function, or the compiler would hold the addresses of all in registers at once.
__device__ __noinline__ bool pack_coefficients(TicketSource fetch_next) {
  HalfCell cell;
  const int step = cell.quantise();
  if (RoutineTeam::thread() == 0) RoutineTeam::desk().code.header.step = static_cast<uint8_t>(step);
  cell.classify();
  const auto code_at = [per_step = 1 / step_size<float>(step)](int position) {
    return __float2int_rn(RoutineTeam::tile()[RoutineTeam::Layout::at(position)] * per_step);
  };
  return cell.pack(!cell.is_in_range(), code_at, fetch_next);
}

__device__ __noinline__ bool pack_residuals(TicketSource fetch_next) {
  RoutineTeam team;
  HalfCell cell;
  cell.load(routine_codes());
  const bool biased = is_biased(team, whole_block(), team.sum(cell.classify()));
  const auto code_at = [](int position) { return routine_codes()[position]; };
  return cell.pack(biased || !cell.is_in_range(), code_at, fetch_next);
}

template <bool kInverse>
__device__ __noinline__ void lift_routine_block() {
  lift_whole_block<RoutineTeam, kInverse>();
}

CUBELET_DEVICE void clear_lists(BlockCode& code) {
  if (const int list = RoutineTeam::thread(); list < kNumberedLists) {
    code.pieces[kGapPiece + list] = code.pieces[kFieldPiece + list] = {};
    code.lists[list] = {};
    if (list == kNudgeList) code.pieces[kTailPiece] = {};
  }
}

// False if a value must be stored as it is.
__device__ __noinline__ bool list_outliers() {
  RoutineTeam team;
  RowOutliers own;
  with_routine_storage(routine_tickets().in_hand.values.type,
                       [&]<class S>(S) { own = check_routine_block<S>(); });
  BlockNotes& notes = team.notes();
  uint32_t* nudged = outlier_rows(notes, kNudgeList);
  nudged[team.thread()] = own.nudged;
  falling_rows(notes)[team.thread()] = own.falling;
  outlier_rows(notes, kCorrectionList)[team.thread()] = own.corrected;
  const uint32_t found = team.any_bits((own.nudged != 0 ? 1U << kNudgeList : 0) |
                                       (own.corrected != 0 ? 1U << kCorrectionList : 0) |
                                       (own.beyond_mending != 0 ? 1U << kValueList : 0));
  if ((found >> kValueList & 1) != 0) return false;
  Desk& desk = team.desk();
  if ((found >> kNudgeList & 1) != 0)
    write_nudges(team, desk.pool, whole_block(), nudged, falling_rows(notes), desk.code);
  if ((found >> kCorrectionList & 1) != 0) write_outliers(team, kCorrectionList);
  return true;
}

// Fetches the next ticket on the way.
__device__ __noinline__ bool encode_routine_block(TicketSource fetch_next) {
  RoutineTeam team;
  const RoutineTicket& ticket = routine_tickets().in_hand;
  BlockCode& code = team.desk().code;
  int level = 0;
  with_routine_storage(ticket.values.type, [&]<class S>(S) { level = load_routine_block<S>(); });
  clear_lists(code);
  if (team.thread() == 0) {
    team.desk().site.values = ticket.values;
    code.header.mode = ticket.mode;
    code.header.step = 0;
    code.header.level = level;
    code.header.snaps = ticket.snaps;
    code.header.learned = ticket.mode == Mode::kPredict && ticket.taps != nullptr;
  }
  if (ticket.mode == Mode::kPredict) {
    team.wait();
    stash_samples(team, whole_block());
    predict_forward(team, whole_block(), ticket.taps, kMaxReach<float>, routine_codes());
  } else if (ticket.mode == Mode::kWavelet) {
    lift_routine_block<false>();
  } else {
    team.tensor<false>(whole_block(), whole_block(), ticket.bases);
  }
  if (!(ticket.mode == Mode::kPredict ? pack_residuals(fetch_next) : pack_coefficients(fetch_next)))
    return false;
  team.look_ahead(routine_tickets().next.values);
  if (ticket.mode == Mode::kWavelet) {
    lift_routine_block<true>();
  } else if (ticket.mode == Mode::kBasis) {
    team.tensor<true>(whole_block(), used_corner(team, code.classes, whole_block()), ticket.bases);
  }
  if (!list_outliers()) return false;
  copy_record(team, code, *ticket.result);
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
        team.once([&] { batch.push(kUnusualQueue, in_hand.ticket); });
      if (team.warp() == 0) copy_ticket(&routine_tickets().next, in_hand);
      team.wait();
    }
  });
}

}  // namespace

cudaError_t launch_routine_blocks(const Launch& launch, const Batch& batch, std::byte* tickets) {
  auto* sorted = reinterpret_cast<RoutineTicket*>(tickets);
  sort_tickets<<<divide_up(batch.block_count, kSortingThreads), kSortingThreads, 0,
                 launch.stream>>>(batch, sorted);
  return launch_team<SharedFloat>(launch, encode_routine_blocks, batch, launch.scratch, sorted);
}

}  // namespace cubelet::cuda
