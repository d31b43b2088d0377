// Which blocks are routine, and all that the kernel needs to know of one.
#pragma once

#include "cuda/team.cuh"

namespace cubelet::cuda {

// Thread (warp, lane) owns 32 values at every stage.
using RoutineTeam = Team<SharedFloat>;

CUBELET_DEVICE int32_t* routine_codes() {
  return reinterpret_cast<int32_t*>(RoutineTeam::spare(kCodeSpare));
}

// Calls action(S{}) if values of the type have a linear converter with loops of its own.
template <class Action>
CUBELET_DEVICE void with_routine_storage(Type type, Action action) {
  with_storage(type, [&]<class S>(S storage) {
    if constexpr (kHasOwnLoops<S, float>) action(storage);
  });
}

struct alignas(16) RoutineTicket {
  std::byte converter_bytes[56];
  View values;
  Ticket ticket;
  BlockCode* result;
  BlockBases<float> bases;
  const Taps* taps;
  Mode mode;
  bool snaps;
  bool has_zeros;  // that are to be kept
  CorrectionRules rules;

  template <class S>
  [[nodiscard]] CUBELET_DEVICE const Linear<S, float>& converter() const {
    static_assert(sizeof(Linear<S, float>) <= sizeof converter_bytes);
    return *reinterpret_cast<const Linear<S, float>*>(converter_bytes);
  }
};
static_assert(sizeof(RoutineTicket) == kRoutineTicketBytes);

struct RoutineTickets {
  RoutineTicket in_hand, next;
};

CUBELET_DEVICE RoutineTickets& routine_tickets() {
  __shared__ __align__(16) std::byte room[sizeof(RoutineTickets)];
  return *reinterpret_cast<RoutineTickets*>(room);
}

// Those on which BlockEncoder would try one lossy mode, and nothing else unless that went wrong.
CUBELET_DEVICE bool is_routine(const BrickJob& job, const Brick& brick, const BlockPlan& plan,
                               Shape shape) {
  const ValueMap& map = brick.map;
  const uint32_t modes = brick.learning.modes;
  bool has_converter = false;
  with_routine_storage(map.type, [&](auto) { has_converter = true; });
  return has_converter && shape.count() == kBlockValues && job.frame_count == 1 && map.lossy &&
         map.error_mode == ErrorMode::kAbsolute && !map.by_plane && !map.fill_in_range &&
         !plan.masked && !plan.pinned && !plan.patchy && !plan.try_exact && !plan.must_be_exact &&
         (modes == mode_bit(Mode::kWavelet) || modes == mode_bit(Mode::kBasis) ||
          modes == mode_bit(Mode::kPredict));
}

// Puts a ticket of the narrow queue in one of the other two.
CUBELET_DEVICE void sort_ticket(const Batch& batch, Ticket ticket, RoutineTicket* tickets) {
  const BrickJob& job = batch.jobs[ticket.brick];
  const Brick& brick = batch.bricks[ticket.brick];
  Block& block = batch.blocks_of(ticket.brick)[ticket.index];
  const View values = job.site(ticket.index).values;
  if (!is_routine(job, brick, block.plan, values.shape)) return batch.push(kUnusualQueue, ticket);
  RoutineTicket& own = tickets[atomicAdd(&batch.counters->queues[kRoutineQueue].count, 1)];
  own = {{},
         values,
         ticket,
         &block.code,
         brick.models[0].bases_for<float>(whole_block()),
         brick.models[0].taps,
         static_cast<Mode>(trailing_zeros(brick.learning.modes)),
         block.plan.snaps,
         brick.map.anchored && batch.surveys[job.first_block + ticket.index].least_magnitude == 0,
         {brick.map.anchored, block.plan.sinks_zeros}};
  with_routine_storage(values.type, [&]<class S>(S) {
    new (own.converter_bytes) Linear<S, float>(brick.map, brick.map.scale);
  });
}

}  // namespace cubelet::cuda
