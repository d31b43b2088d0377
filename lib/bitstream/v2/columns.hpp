// The work of the Teams that code blocks: what each does with a ticket.
#pragma once

#include "bitstream/v2/samples.hpp"

namespace cubelet {

template <class Team, class T>
CUBELET_HOST_DEVICE void copy_record(Team& team, const T& from, T& to) {
  static_assert(sizeof(T) % 8 == 0 && alignof(T) == 8);
  if constexpr (Team::kSolo) {
    to = from;
  } else {
    team.items(sizeof(T) / 8, [&](int i) {
      reinterpret_cast<uint64_t*>(&to)[i] = reinterpret_cast<const uint64_t*>(&from)[i];
    });
  }
}

// Lays a block on the desk, with all that its brick has to say.
template <class Team>
CUBELET_HOST_DEVICE Block& take_block(Team& team, const Batch& batch, int brick, int index) {
  Desk& desk = team.desk();
  Block& block = batch.blocks_of(brick)[index];
  team.wait();
  team.errands([&] { desk.map = batch.bricks[brick].map; },
               [&] { desk.models[0] = batch.bricks[brick].models[0]; },
               [&] { desk.models[1] = batch.bricks[brick].models[1]; },
               [&] { desk.site = batch.jobs[brick].site(index); },
               [&] {
                 desk.pool = batch.pool;
                 desk.plan = block.plan;
               });
  return block;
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
    CUBELET_UNROLL
    for (int k = 0; k < kMaxTaps; ++k) {
      const Shape step = neighbour(k);
      const Shape other{at.z + step.z, at.y + step.y, at.x + step.x};
      const bool inside = other.z >= 0 && other.y >= 0 && other.x >= 0;
      const Real change =
          inside && present ? tile[Team::Layout::at(other.z, other.y, other.x)] - own : 0;
      rows[n][k] = static_cast<float>(clamp(change, Real{-1e15F}, Real{1e15F}));
    }
  });
}

// The frames before the sample are taken as they are, not as they will be decoded.
template <class Team>
CUBELET_HOST_DEVICE void sample_block(Team& team, const Batch& batch, Ticket ticket) {
  const BrickJob& job = batch.jobs[ticket.brick];
  Learning& learning = batch.bricks[ticket.brick].learning;
  Sample& sample = learning.samples[ticket.index];
  const Desk& desk = team.desk();
  const int columns = job.column_count();
  const int frame = sample.block / columns;
  CUBELET_NO_UNROLL
  for (int back = min(frame, kHistoryFrames); back >= 0; --back) {
    take_block(team, batch, ticket.brick, sample.block - back * columns);
    if (desk.plan.flat) {
      clear_history(team);
      continue;
    }
    load_masks(team);
    const bool with_frames = back == 0 && frame > 0;
    if (desk.map.lossy) {
      load_work(team);
      if (with_frames) subtract_frames(team);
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

template <class Team>
CUBELET_HOST_DEVICE void encode_column(Team& team, const Batch& batch, Ticket ticket, bool trial) {
  const BrickJob& job = batch.jobs[ticket.brick];
  const Learning& learning = batch.bricks[ticket.brick].learning;
  const Desk& desk = team.desk();
  CUBELET_NO_UNROLL
  for (int index = ticket.index; index < job.block_count(); index += job.column_count()) {
    Block& block = take_block(team, batch, ticket.brick, index);
    if (desk.plan.flat) {
      clear_history(team);
      continue;
    }
    const BlockTask task{trial ? kLossyModes : learning.modes,
                         has_same_places(desk.site.values.shape, job.values.shape),
                         learning.labels};
    BlockEncoder(team, task, block.costs).run();
    copy_record(team, desk.code, block.code);
  }
}

template <class Team>
CUBELET_HOST_DEVICE void decode_column(Team& team, const Batch& batch, Ticket ticket) {
  const BrickJob& job = batch.jobs[ticket.brick];
  CUBELET_NO_UNROLL
  for (int index = ticket.index; index < job.block_count(); index += job.column_count()) {
    copy_record(team, take_block(team, batch, ticket.brick, index).code, team.desk().code);
    if (decode_block(team)) continue;
    team.once(
        [&] { batch.fail(ticket.brick, "a block's pieces do not match its classes or shape"); });
    return;
  }
}

// kTrial and kEncode share their code.
template <Phase kPhase, class Team>
CUBELET_HOST_DEVICE void serve_ticket(Team& team, const Batch& batch, Ticket ticket, bool trial) {
  if constexpr (kPhase == Phase::kSample) sample_block(team, batch, ticket);
  if constexpr (kPhase == Phase::kEncode) encode_column(team, batch, ticket, trial);
  if constexpr (kPhase == Phase::kDecode) decode_column(team, batch, ticket);
}

}  // namespace cubelet
