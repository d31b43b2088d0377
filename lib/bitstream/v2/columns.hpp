// The work of the Teams that code blocks: what each does with a ticket.
#pragma once

#include "bitstream/v2/samples.hpp"

namespace cubelet {

// Lays a block on the desk, with all that its brick has to say, and runs `errand` meanwhile. No
// member may still be reading the desk.
template <class Team, class Errand>
CUBELET_HOST_DEVICE void take_block(Team& team, const Batch& batch, int brick, int index,
                                    Errand errand) {
  Desk& desk = team.desk();
  team.errands([&] { desk.map = batch.bricks[brick].map; },
               [&] { desk.models[0] = batch.bricks[brick].models[0]; },
               [&] { desk.models[1] = batch.bricks[brick].models[1]; },
               [&] { desk.site = batch.jobs[brick].site(index); }, [&] { desk.pool = batch.pool; },
               errand);
}

// From tile(), at places that have as many neighbours as the block allows.
template <class Team>
CUBELET_HOST_DEVICE void sample_neighbours(Team& team, Shape shape, SampleRow* rows) {
  using Real = typename Team::Real;
  const Real* tile = team.tile();
  const uint32_t* mask = team.notes().mask;
  const Shape first{min(shape.z - 1, 2), min(shape.y - 1, 2), min(shape.x - 1, 2)};
  const Shape box{shape.z - first.z, max(shape.y - first.y - 1, 1), max(shape.x - first.x - 2, 1)};
  team.tasks(kSampleRows, [=](int n) {
    const Shape offset = scattered_place(n, box);
    const Shape at{first.z + offset.z, first.y + offset.y, first.x + offset.x};
    const Real own = tile[Team::Layout::at(at.z, at.y, at.x)];
    bool present = !is_set(mask, at.z, at.y, at.x);
    for (int k = 0; k < 3; ++k) {
      const Shape step = neighbour(k);
      present &= !is_set(mask, max(at.z + step.z, 0), max(at.y + step.y, 0), max(at.x + step.x, 0));
    }
    SampleRow row;
    CUBELET_UNROLL
    for (int k = 0; k < kMaxTaps; ++k) {
      const Shape step = neighbour(k);
      const Shape other{at.z + step.z, at.y + step.y, at.x + step.x};
      const bool inside = other.z >= 0 && other.y >= 0 && other.x >= 0;
      const Real change =
          inside && present ? tile[Team::Layout::at(other.z, other.y, other.x)] - own : 0;
      row.of[k] = static_cast<float>(clamp(change, Real{-1e15F}, Real{1e15F}));
    }
    rows[n] = row;
  });
}

// The frames before the sample are taken as they are, not as they will be decoded.
template <class Team>
CUBELET_HOST_DEVICE void sample_block(Team& team, const Batch& batch, Ticket ticket) {
  const BrickJob& job = batch.jobs[ticket.brick];
  Learning& learning = batch.bricks[ticket.brick].learning;
  Sample& sample = learning.samples[ticket.index];
  Desk& desk = team.desk();
  const int columns = job.column_count();
  const int frame = sample.block / columns;
  CUBELET_NO_UNROLL
  for (int back = min(frame, kHistoryFrames); back >= 0; --back) {
    const int index = sample.block - back * columns;
    team.wait();
    take_block(team, batch, ticket.brick, index,
               [&] { desk.plan = batch.blocks_of(ticket.brick)[index].plan; });
    if (desk.plan.flat) {
      clear_history(team);
      continue;
    }
    load_masks(team);
    const bool with_frames = back == 0 && frame > 0;
    if (desk.map.lossy) {
      apart<load_work<Team>>(team);
      if (with_frames) apart<subtract_frames<Team>>(team);
    } else {
      load_exact(team, code_spare(team, 0), stray_rows(team), with_frames);
    }
    if (back > 0) keep_history(team);
  }
  const Shape shape = desk.site.values.shape;
  const Shape whole = job.values.shape;
  const bool has_rows = has_same_places(shape, whole) && min(shape.z, 3) == min(whole.z, 3);
  team.once([&] {
    sample.model = model_of(desk.trial);
    sample.has_rows = has_rows;
  });
  if (desk.map.lossy) subtract_level(team);
  sample_neighbours(team, shape, learning.rows + ticket.index * kSampleRows);
  if (!desk.map.lossy) return;
  measure_grams(team, shape, desk.models[0].bases_for<typename Team::Real>(shape), sample.grams);
}

// Moves on to the same block of the next frame, if there is one.
template <class Team>
CUBELET_HOST_DEVICE bool next_frame(Team& team, const Batch& batch, Ticket& ticket) {
  if (team.desk().site.is_last) return false;
  ticket.index += batch.jobs[ticket.brick].column_count();
  team.wait();
  return true;
}

template <class Team>
CUBELET_HOST_DEVICE void encode_column(Team& team, const Batch& batch, Ticket ticket, bool trial) {
  Desk& desk = team.desk();
  do {
    take_block(team, batch, ticket.brick, ticket.index, [&] {
      const BrickJob& job = batch.jobs[ticket.brick];
      const Learning& learning = batch.bricks[ticket.brick].learning;
      Block& block = batch.blocks_of(ticket.brick)[ticket.index];
      // Gaps suit the other modes so unevenly that a few trials cannot speak for such a block.
      const bool has_gaps = block.plan.masked && !block.plan.masks_zeros && !batch.fast;
      const uint32_t modes = learning.modes | (has_gaps ? mode_bit(Mode::kInterpolate) : 0);
      desk.contest = {trial ? kLossyModes : modes,
                      has_same_places(job.shape_of(ticket.index), job.values.shape),
                      learning.labels, &block.costs, &block.code};
      desk.plan = block.plan;
    });
    if (desk.plan.flat) {
      clear_history(team);
    } else {
      BlockEncoder(team).run();
      copy_record(team, desk.code, *desk.contest.result);
    }
  } while (next_frame(team, batch, ticket));
}

// As take_block, with the block's code.
template <class Team>
CUBELET_HOST_DEVICE void take_coded_block(Team& team, const Batch& batch, Ticket ticket) {
  take_block(team, batch, ticket.brick, ticket.index, [&] {
    const auto* code = &batch.blocks_of(ticket.brick)[ticket.index].code;
    for (size_t at = 0; at < sizeof *code; at += 64)
      prefetch(reinterpret_cast<const std::byte*>(code) + at);
  });
  copy_record(team, batch.blocks_of(ticket.brick)[ticket.index].code, team.desk().code);
}

CUBELET_HOST_DEVICE void fail_block(const Batch& batch, int brick) {
  batch.fail(brick, "a block's pieces do not match its classes or shape");
}

template <class Team>
CUBELET_HOST_DEVICE void decode_column(Team& team, const Batch& batch, Ticket ticket) {
  do {
    take_coded_block(team, batch, ticket);
    if (!decode_block(team)) return team.once([&] { fail_block(batch, ticket.brick); });
  } while (next_frame(team, batch, ticket));
}

// kTrial and kEncode share their code.
template <Phase kPhase, class Team>
CUBELET_HOST_DEVICE void serve_ticket(Team& team, const Batch& batch, Ticket ticket, bool trial) {
  if constexpr (kPhase == Phase::kSample) sample_block(team, batch, ticket);
  if constexpr (kPhase == Phase::kEncode) encode_column(team, batch, ticket, trial);
  if constexpr (kPhase == Phase::kDecode) decode_column(team, batch, ticket);
}

}  // namespace cubelet
