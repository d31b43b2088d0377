// The host's part in decoding: it brings the bricks to where the steps can read them.
#include <algorithm>

#include "codec/batch_run.hpp"
#include "codec/pyramid_choice.hpp"

namespace cubelet {
namespace {

// No Huffman code is shorter than a bit.
uint64_t usual_pool_bytes(const BrickJob& job) {
  const uint64_t streams = std::min<uint64_t>(8 * job.size_bytes, job.value_count() * 5 / 4);
  return streams + job.size_bytes / 16 + (job.frame_count > 1 ? 2 : 1) * uint64_t{112'000};
}

// Only a GPU's own reads stay within eight bytes of a piece, so a CPU has every brick copied.
void bring(Engine& engine, std::vector<BrickJob>& jobs) {
  const auto is_copied = [&](const BrickJob& job) {
    return !engine.is_gpu() || !engine.reaches(reinterpret_cast<std::byte*>(job.bytes));
  };
  std::vector<BrickJob*> copied;
  uint64_t size_bytes = 0;
  bool adjoin = true;
  for (BrickJob& job : jobs) {
    if (!is_copied(job)) continue;
    adjoin &= copied.empty() || job.bytes == copied[0]->bytes + size_bytes;
    copied.push_back(&job);
    size_bytes += job.size_bytes;
  }
  if (copied.empty()) return;
  auto* const place =
      reinterpret_cast<uint8_t*>(engine.reserve(Engine::kBytes, size_bytes + Pool::kSlack));
  auto* const joined =
      adjoin ? copied[0]->bytes
             : reinterpret_cast<uint8_t*>(engine.reserve(Engine::kHostBytes, size_bytes));
  uint64_t offset = 0;
  for (BrickJob* job : copied) {
    if (!adjoin) std::copy_n(job->bytes, job->size_bytes, joined + offset);
    job->bytes = place + offset;
    offset += job->size_bytes;
  }
  if (size_bytes > 0) engine.transfer(joined, place, size_bytes);
}

void leave_out_unwanted(const DecodeJob& brick, BrickJob& job) {
  if (brick.wanted_frames > 0)
    job.unwanted_frames = std::max(job.frame_count - brick.wanted_frames, 0);
  if (brick.wanted_shape.count() == 0) return;
  const Shape whole = job.values.shape;
  const Shape first = brick.wanted_corner;
  const Shape last{first.z + brick.wanted_shape.z - 1, first.y + brick.wanted_shape.y - 1,
                   first.x + brick.wanted_shape.x - 1};
  for (int axis = 0; axis < 3; ++axis) {
    check_argument(first[axis] >= 0 && first[axis] <= last[axis] && last[axis] < whole[axis],
                   "the wanted box reaches past the brick");
  }
  const auto column_of = [&](Shape at) {
    return (at.z / kEdge * divide_up(whole.y, kEdge) + at.y / kEdge) * divide_up(whole.x, kEdge) +
           at.x / kEdge;
  };
  job.first_wanted_column = column_of(first);
  job.unwanted_last_columns = job.column_count() - 1 - column_of(last);
}

}  // namespace

std::vector<const char*> Engine::decode_by_steps(std::span<const DecodeJob> bricks, Body body,
                                                 bool is_checked) {
  using enum Step;
  const StandardArithmetic standard;
  // A GPU starts its longest chains first, and runs them side by side. A CPU inflates once it knows
  // which parts are wanted.
  std::vector<Step> steps =
      is_gpu() ? std::vector{kOpen,       kReadDirectory, kInflate, kReadClasses, kReadModel,
                             kSumToCheck, kCheck,         kLink,    kDecodeBlocks}
               : std::vector{kOpen,        kSumToCheck, kCheck,   kReadModel,   kReadDirectory,
                             kReadClasses, kLink,       kInflate, kDecodeBlocks};
  if (body == Body::kPyramid) steps = {kOpenPyramid, kSumToCheck, kCheck, kDecodePyramid};
  if (is_checked)
    std::erase_if(steps, [](Step step) { return step == kSumToCheck || step == kCheck; });
  std::vector<const char*> faults;
  while (faults.size() < bricks.size()) {
    std::vector<BrickJob> jobs;
    uint64_t pool_bytes = 0;
    uint64_t other_bytes = 0;
    do {
      const DecodeJob& brick = bricks[faults.size() + jobs.size()];
      check_argument(is_valid_brick_shape(brick.target.shape, brick.frame_count),
                     "a brick is empty, or larger than the limit");
      BrickJob& job =
          jobs.emplace_back(brick_job(brick.target, brick.frame_count, brick.frame_pitch));
      job.bytes = reinterpret_cast<uint8_t*>(const_cast<std::byte*>(brick.brick.data()));
      job.size_bytes = brick.brick.size();
      // A GPU's fast path takes every whole block.
      if (!is_gpu()) leave_out_unwanted(brick, job);
      pool_bytes += body == Body::kPyramid ? pyramid_pool_bytes(job, 15) : usual_pool_bytes(job);
      other_bytes += job.size_bytes + job.block_count() * sizeof(Block);
    } while (faults.size() + jobs.size() < bricks.size() &&
             pool_bytes + other_bytes < pool_budget() * (body == Body::kPyramid ? 2 : 1));
    bring(*this, jobs);
    BatchRun run(*this, {}, std::move(jobs), pool_bytes);
    run.run(steps);
    for (const Outcome& outcome : run.outcomes()) faults.push_back(outcome.fault);
  }
  return faults;
}

}  // namespace cubelet
