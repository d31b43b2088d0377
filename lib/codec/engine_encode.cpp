// The host's part in encoding bricks of blocks: it describes the bricks, and says where each one
// goes.
#include <algorithm>

#include "codec/batch_run.hpp"
#include "codec/envelope.hpp"
#include "codec/verbatim.hpp"

namespace cubelet {
namespace {

using enum Step;
constexpr Step kPlanSteps[] = {kSurvey, kPlanBrick, kPlanBlock, kChooseSamples};
constexpr Step kLearnSteps[] = {kDct,        kSampleBlocks, kWeighRows,  kSolveTaps,
                                kLearnBasis, kTryBlocks,    kChooseModes};
constexpr Step kCodeSteps[] = {kEncodeBlocks, kPlaceStreams,  kGather,
                               kWeighClasses, kWriteClasses,  kWriteDirectory,
                               kCountSymbols, kMeasureStream, kLayOut};
constexpr Step kWriteSteps[] = {kWritePart, kWriteRaw, kWriteFrames, kSumToSeal, kSeal};

Batch batch_of(const EncodeSettings& settings) {
  Batch batch;
  batch.error_mode = error_mode_of(settings);
  batch.bound = batch.error_mode == ErrorMode::kLossless ? 0 : settings.bound;
  batch.fast = settings.speed != Speed::kDefault;
  batch.keep_zeros = settings.keep_zeros;
  batch.keep_extremes = settings.keep_extremes;
  batch.missing = {settings.fills, batch.error_mode == ErrorMode::kPointwise};
  return batch;
}

uint64_t raw_bytes_of(const BrickJob& job) { return job.value_count() * size_of(job.values.type); }

// Enough for most bricks: their pieces twice over, and what they learn from.
uint64_t usual_pool_bytes(const BrickJob& job, const Batch& batch) {
  const uint64_t blocks = job.block_count();
  const uint64_t learning =
      batch.fast ? 0 : std::min<uint64_t>(blocks, kMaxSamples) * 48'000 + 400'000;
  const uint64_t pieces =
      batch.bound == 0 ? raw_bytes_of(job) + 2 * job.value_count() : 2 * job.value_count();
  return pieces + pieces / 16 + blocks * 6144 + learning + 32'768;
}

// Only matches find repeats, and they matter only where blocks gain little. Returns the brick as
// its own bytes if that is smaller, and otherwise nothing.
Bytes try_verbatim(Coder& coder, const BrickJob& job, const BrickHeader& header,
                   const Outcome& outcome) {
  const uint64_t raw_bytes = raw_bytes_of(job);
  if (outcome.size_bytes < (outcome.repeats ? raw_bytes / 64 : raw_bytes - raw_bytes / 32))
    return {};
  Bytes values(raw_bytes);
  for (int frame = 0; frame < job.frame_count; ++frame) {
    coder.copy(job.frame(frame), dense_view(values.data() + raw_bytes / job.frame_count * frame,
                                            header.type, header.shape));
  }
  SectionWriter sections;
  const auto brick_by = [&](Effort effort) {
    Bytes brick = begin_brick(header, Body::kVerbatim);
    put_verbatim(brick, values, size_of(header.type), sections, effort);
    seal_brick(brick);
    return brick;
  };
  Bytes quick = brick_by(Effort::kMatches);
  if (quick.size() >= outcome.size_bytes) return {};
  if (!outcome.repeats) return quick;
  Bytes deep = brick_by(Effort::kDeepMatches);
  return deep.size() < quick.size() ? deep : quick;
}

// Bricks that are coded and measured, and wait for a place.
class MeasuredBatch {
 public:
  MeasuredBatch(Engine& engine, BatchRun& run, std::span<const EncodeJob> jobs,
                const EncodeSettings& settings)
      : engine_(engine), run_(run) {
    for (size_t i = 0; i < jobs.size(); ++i) {
      const Outcome& outcome = run.outcomes()[i];
      verbatim_.push_back(
          try_verbatim(engine, run.jobs()[i], header_of(jobs[i], settings), outcome));
      bricks_.push_back(verbatim_[i].empty()
                            ? PlacedBrick{outcome.size_bytes, outcome.relative_squared_error,
                                          outcome.worst_error,
                                          error_mode_of(settings) == ErrorMode::kLossless}
                            : PlacedBrick{verbatim_[i].size(), 0, 0, true});
      bricks_[i].range = {{outcome.lowest_key, outcome.highest_key}, outcome.has_missing};
      size_bytes_ += bricks_[i].size_bytes;
    }
  }

  [[nodiscard]] std::span<const PlacedBrick> bricks() const { return bricks_; }
  [[nodiscard]] uint64_t size_bytes() const { return size_bytes_; }

  // End to end, in any memory.
  void write(std::byte* room) {
    std::byte* const first =
        engine_.reaches(room) ? room : engine_.reserve(Engine::kBytes, size_bytes_ + Pool::kSlack);
    std::byte* next = first;
    for (size_t i = 0; i < bricks_.size(); next += bricks_[i++].size_bytes) {
      run_.jobs()[i].bytes = verbatim_[i].empty() ? reinterpret_cast<uint8_t*>(next) : nullptr;
      run_.jobs()[i].size_bytes = bricks_[i].size_bytes;
      if (!verbatim_[i].empty()) engine_.transfer(verbatim_[i].data(), next, verbatim_[i].size());
    }
    run_.queue(kWriteSteps);
    if (first != room) engine_.transfer(first, room, size_bytes_);
    engine_.finish();
  }

 private:
  Engine& engine_;
  BatchRun& run_;
  std::vector<Bytes> verbatim_;
  std::vector<PlacedBrick> bricks_;
  uint64_t size_bytes_ = 0;
};

}  // namespace

template <class Deliver>
void Engine::encode_batches(std::span<const EncodeJob> bricks, const EncodeSettings& settings,
                            Deliver deliver) {
  const StandardArithmetic standard;
  const Batch batch = batch_of(settings);
  std::vector<Step> steps(std::begin(kPlanSteps), std::end(kPlanSteps));
  if (!batch.fast) steps.insert(steps.end(), std::begin(kLearnSteps), std::end(kLearnSteps));
  steps.insert(steps.end(), std::begin(kCodeSteps), std::end(kCodeSteps));
  while (!bricks.empty()) {
    std::vector<BrickJob> jobs;
    std::vector<std::vector<Scale>> planes;
    uint64_t pool_bytes = 0;
    do {
      const EncodeJob& brick = bricks[jobs.size()];
      const Bytes envelope = begin_brick(header_of(brick, settings), Body::kBlocks);
      BrickJob& job =
          jobs.emplace_back(brick_job(brick.values, brick.frame_count, brick.frame_pitch));
      std::memcpy(job.envelope, envelope.data(), envelope.size());
      job.envelope_bytes = static_cast<int>(envelope.size());
      auto& scales = planes.emplace_back();
      for (const PlaneBound& plane : brick.planes)
        scales.push_back({0, plane.lowest, plane.highest, plane.bound});
      if (!scales.empty()) job.planes = scales.data();
      pool_bytes +=
          static_cast<uint64_t>(static_cast<double>(usual_pool_bytes(job, batch)) * pool_growth_);
    } while (jobs.size() < bricks.size() && pool_bytes < pool_budget());

    const size_t count = jobs.size();
    BatchRun run(*this, batch, std::move(jobs), pool_bytes);
    pool_growth_ = std::min(pool_growth_ * run.run(steps), 8.0);
    MeasuredBatch measured(*this, run, bricks.first(count), settings);
    deliver(measured);
    bricks = bricks.subspan(count);
  }
}

void Engine::encode_by_steps(std::span<const EncodeJob> bricks, const EncodeSettings& settings,
                             const Take& take) {
  encode_batches(bricks, settings, [&](MeasuredBatch& batch) {
    std::byte* next = reserve(kBytes, batch.size_bytes() + Pool::kSlack);
    batch.write(next);
    take(next, batch.bricks());
  });
}

std::vector<PlacedBrick> Engine::encode_by_steps_into(std::span<const EncodeJob> bricks,
                                                      const EncodeSettings& settings,
                                                      std::span<std::byte> room) {
  std::vector<PlacedBrick> results;
  encode_batches(bricks, settings, [&](MeasuredBatch& batch) {
    check_argument(batch.size_bytes() <= room.size(), "the bricks do not fit in the buffer");
    batch.write(room.data());
    room = room.subspan(batch.size_bytes());
    results.insert(results.end(), batch.bricks().begin(), batch.bricks().end());
  });
  return results;
}

}  // namespace cubelet
