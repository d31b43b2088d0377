// The work of the Teams that code blocks: what each does with a work item.
#pragma once

#include "codec/blocks/body/samples.hpp"

namespace cubelet {

// Lays a block on the shared state, with all that its brick has to say, and runs
// `single_thread_task` meanwhile. No member may still be reading the shared state.
template <class Team, class SingleThreadTask>
CUBELET_HOST_DEVICE void take_block(Team& team, const Batch& batch, int brick, int index,
                                    SingleThreadTask single_thread_task) {
  SharedState& shared_state = team.shared_state();
  team.single_thread_tasks([&] { shared_state.map = batch.bricks[brick].map; },
                           [&] { shared_state.models[0] = batch.bricks[brick].models[0]; },
                           [&] { shared_state.models[1] = batch.bricks[brick].models[1]; },
                           [&] { shared_state.site = batch.jobs[brick].site(index); },
                           [&] { shared_state.pool = batch.pool; }, single_thread_task);
}

// From tile(), at places that have as many neighbours as the block allows.
template <class Team>
CUBELET_HOST_DEVICE void sample_neighbours(Team& team, Shape shape, RowBundle* rows) {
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
      rows[n / kBundleRows].terms[k][n % kBundleRows] =
          static_cast<float>(clamp(change, Real{-1e15F}, Real{1e15F}));
    }
  });
}

// No frame taps have been fitted in it yet.
template <class Team>
CUBELET_HOST_DEVICE void begin_column(Team& team) {
  team.once([&] { team.shared_state().column_taps.lasts = false; });
}

// Gives tile() errors about as large as decoding would. Without them, frames would seem to predict
// each other too well at low rates.
template <class Team>
CUBELET_HOST_DEVICE void round_to_units(Team& team) {
  change_tile(team, team.shared_state().site.values.shape, [](auto work) { return nearest(work); });
}

// Loads the frames that a block is predicted from, as they are and not as they will be decoded.
// With `and_own`, it goes on to the block itself.
template <class Team>
CUBELET_HOST_DEVICE void load_frames(Team& team, const Batch& batch, int brick, int block,
                                     bool and_own) {
  SharedState& shared_state = team.shared_state();
  const int columns = batch.jobs[brick].column_count();
  const int frame = block / columns;
  CUBELET_NO_UNROLL
  for (int back = min(frame, kHistoryFrames); back >= (and_own ? 0 : 1); --back) {
    const int index = block - back * columns;
    take_block(team, batch, brick, index,
               [&] { shared_state.plan = batch.blocks_of(brick)[index].plan; });
    if (shared_state.plan.flat) {
      clear_history(team);
    } else {
      load_masks(team);
      const bool with_frames = back == 0 && frame > 0;
      if (shared_state.map.lossy) {
        apart<load_work<Team>>(team);
        if (with_frames) apart<subtract_frames<Team>>(team, false);
        if (batch.size_only && !and_own) round_to_units(team);
      } else {
        load_exact(team, code_spare(team, 0), stray_rows(team), with_frames);
      }
      if (back > 0) keep_history(team);
    }
    team.wait();
  }
}

template <class Team>
CUBELET_HOST_DEVICE void sample_block(Team& team, const Batch& batch, WorkItem work_item) {
  const BrickJob& job = batch.jobs[work_item.brick];
  Learning& learning = batch.bricks[work_item.brick].learning;
  SampledBlock& sample = learning.samples[work_item.index];
  SharedState& shared_state = team.shared_state();
  begin_column(team);
  load_frames(team, batch, work_item.brick, sample.block, /*and_own=*/true);
  const Shape shape = shared_state.site.values.shape;
  const Shape whole = job.values.shape;
  const bool has_rows = has_same_places(shape, whole) && min(shape.z, 3) == min(whole.z, 3);
  team.once([&] {
    sample.model = model_of(shared_state.trial);
    sample.has_rows = has_rows;
  });
  if (shared_state.map.lossy) subtract_level(team);
  sample_neighbours(team, shape, learning.rows + work_item.index * kSampleBundles);
  team.look_ahead();
  if (!shared_state.map.lossy) return;
  measure_grams(team, shape, shared_state.models[0].bases_for<typename Team::Real>(shape),
                sample.grams);
}

// Moves on to the same block of the next frame, if there is one.
template <class Team>
CUBELET_HOST_DEVICE bool next_frame(Team& team, const Batch& batch, WorkItem& work_item) {
  const BlockSite& site = team.shared_state().site;
  if (site.is_last || (batch.size_only && (site.frame + 1) % kSizingFrames == 0)) return false;
  work_item.index += batch.jobs[work_item.brick].column_count();
  team.wait();
  return true;
}

// How much a work item takes, from its block on.
enum class Extent : uint8_t {
  kColumn,
  kTrial,      // that block, of any frame, in every mode
  kNextFrame,  // that block, with what the frame before it left on the Team
};

template <class Team>
CUBELET_HOST_DEVICE void encode_column(Team& team, const Batch& batch, WorkItem work_item,
                                       Extent extent) {
  SharedState& shared_state = team.shared_state();
  if (batch.has_frames() && extent != Extent::kNextFrame) {
    begin_column(team);
    load_frames(team, batch, work_item.brick, work_item.index, /*and_own=*/false);
  }
  do {
    take_block(team, batch, work_item.brick, work_item.index, [&] {
      const BrickJob& job = batch.jobs[work_item.brick];
      const Learning& learning = batch.bricks[work_item.brick].learning;
      Block& block = batch.blocks_of(work_item.brick)[work_item.index];
      // Gaps suit the other modes so unevenly that a few trials cannot speak for such a block.
      const bool has_gaps = block.plan.masked && !block.plan.masks_zeros && !batch.fast;
      const uint32_t modes = learning.modes | (has_gaps ? mode_bit(Mode::kInterpolate) : 0);
      shared_state.mode_decision = {
          extent == Extent::kTrial ? kLossyModes : modes,
          has_same_places(job.shape_of(work_item.index), job.values.shape), learning.labels,
          &block.costs, &block.code};
      shared_state.plan = block.plan;
    });
    if (shared_state.plan.flat) {
      clear_history(team);
    } else {
      BlockEncoder(team).run();
      copy_record(team, shared_state.code, *shared_state.mode_decision.result);
    }
  } while (extent == Extent::kColumn && next_frame(team, batch, work_item));
}

// As take_block, with the block's code.
template <class Team>
CUBELET_HOST_DEVICE void take_coded_block(Team& team, const Batch& batch, WorkItem work_item) {
  take_block(team, batch, work_item.brick, work_item.index, [&] {
    const auto* code = &batch.blocks_of(work_item.brick)[work_item.index].code;
    for (size_t at = 0; at < sizeof *code; at += 64)
      prefetch(reinterpret_cast<const std::byte*>(code) + at);
  });
  copy_record(team, batch.blocks_of(work_item.brick)[work_item.index].code,
              team.shared_state().code);
}

CUBELET_HOST_DEVICE void fail_block(const Batch& batch, int brick) {
  batch.fail(brick, "a block's pieces do not match its classes or shape");
}

template <class Team>
CUBELET_HOST_DEVICE void decode_column(Team& team, const Batch& batch, WorkItem work_item,
                                       Extent extent) {
  do {
    take_coded_block(team, batch, work_item);
    if (!decode_block(team)) return team.once([&] { fail_block(batch, work_item.brick); });
  } while (extent == Extent::kColumn && next_frame(team, batch, work_item));
}

// Of the block that an encoder's work item names.
template <Phase kPhase>
CUBELET_HOST_DEVICE View first_values(const Batch& batch, WorkItem work_item) {
  const int block = kPhase == Phase::kSample
                        ? batch.bricks[work_item.brick].learning.samples[work_item.index].block
                        : work_item.index;
  return batch.jobs[work_item.brick].site(block).values;
}

// kTrial and kEncode share their code.
template <Phase kPhase, class Team>
CUBELET_HOST_DEVICE void serve_work_item(Team& team, const Batch& batch, WorkItem work_item,
                                         Extent extent) {
  if constexpr (kPhase == Phase::kSample) sample_block(team, batch, work_item);
  if constexpr (kPhase == Phase::kEncode) encode_column(team, batch, work_item, extent);
  if constexpr (kPhase == Phase::kDecode) decode_column(team, batch, work_item, extent);
}

}  // namespace cubelet
