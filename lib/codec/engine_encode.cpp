// The host's part in encoding bricks of blocks: it describes the bricks, and says where each one
// goes.
#include <algorithm>

#include "codec/batch_run.hpp"
#include "codec/envelope.hpp"
#include "codec/pyramid_choice.hpp"
#include "codec/verbatim.hpp"

namespace cubelet {
namespace {

using enum Step;
constexpr Step kPlanSteps[] = {kSurvey, kPlanBrick, kPlanBlock, kChooseSamples};
constexpr Step kLearnSteps[] = {kDct,       kSampleBlocks, kFindRepeats, kWeighRows,
                                kSolveTaps, kLearnBasis,   kTryBlocks,   kChooseModes};
constexpr Step kCodeSteps[] = {kEncodeBlocks, kPlaceStreams,  kWeighClasses,
                               kGather,       kWriteClasses,  kWriteDirectory,
                               kCountSymbols, kMeasureStream, kLayOut};
constexpr Step kWriteSteps[] = {kWriteFrames, kWritePart, kWriteRaw, kSumToSeal, kSeal};

std::vector<Step> measuring_steps(const Batch& batch) {
  std::vector<Step> steps;
  std::ranges::copy(kPlanSteps, std::back_inserter(steps));
  if (!batch.fast) std::ranges::copy(kLearnSteps, std::back_inserter(steps));
  std::ranges::copy(kCodeSteps, std::back_inserter(steps));
  return steps;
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
Bytes try_verbatim(Engine& engine, const BrickJob& job, const BrickHeader& header,
                   const Outcome& outcome) {
  const uint64_t raw_bytes = raw_bytes_of(job);
  if (outcome.size_bytes < (outcome.repeats ? raw_bytes / 64 : raw_bytes - raw_bytes / 32))
    return {};
  std::byte* values =
      engine.reserve(Engine::kVerbatim, raw_bytes + verbatim_scratch_bytes(raw_bytes));
  for (int frame = 0; frame < job.frame_count; ++frame) {
    engine.copy(job.frame(frame), dense_view(values + raw_bytes / job.frame_count * frame,
                                             header.type, header.shape));
  }
  const auto brick_by = [&](Effort effort) {
    Bytes brick = begin_brick(header, Body::kVerbatim);
    put_verbatim(brick, {values, raw_bytes}, size_of(header.type), effort, values + raw_bytes);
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
      bricks_[i].range = {{outcome.lowest_key, outcome.highest_key}, outcome.missing_count > 0};
      size_bytes_ += bricks_[i].size_bytes;
      if (const auto saving = saving_for_pyramid(jobs[i], settings, outcome))
        hopeful_.push_back({i, *saving});
    }
  }

  [[nodiscard]] std::span<const PlacedBrick> bricks() const { return bricks_; }
  [[nodiscard]] std::span<const Hopeful> hopeful() const { return hopeful_; }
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
    engine_.leave_running();
  }

 private:
  Engine& engine_;
  BatchRun& run_;
  std::vector<Bytes> verbatim_;
  std::vector<PlacedBrick> bricks_;
  std::vector<Hopeful> hopeful_;
  uint64_t size_bytes_ = 0;
};

}  // namespace

// A batch in which no brick may give way to a pyramid goes to `place`, which has it written.
template <class Place>
void Engine::encode_batches(std::span<const EncodeJob> bricks, const EncodeSettings& settings,
                            Place place, const Take& take) {
  const StandardArithmetic standard;
  const Batch batch = batch_of(settings);
  const std::vector<Step> steps = measuring_steps(batch);
  // Without loss a GPU keeps no predictions beside its pool, which may then be larger.
  const uint64_t budget = pool_budget() + (is_gpu() && batch.bound == 0 ? pool_budget() / 2 : 0);
  while (!bricks.empty()) {
    std::vector<BrickJob> jobs;
    std::vector<std::vector<Scale>> planes;
    uint64_t pool_bytes = 0;
    do {
      const BrickJob& job = jobs.emplace_back(
          encoder_job(bricks[jobs.size()], settings, Body::kBlocks, planes.emplace_back()));
      pool_bytes +=
          static_cast<uint64_t>(static_cast<double>(usual_pool_bytes(job, batch)) * pool_growth_);
    } while (jobs.size() < bricks.size() && pool_bytes < budget);

    const size_t count = jobs.size();
    BatchRun run(*this, batch, std::move(jobs), pool_bytes);
    const double needed =
        pool_growth_ * static_cast<double>(run.run(steps)) / static_cast<double>(pool_bytes);
    // It falls again, or one dense array would cut all later ones into more batches.
    pool_growth_ = std::clamp(std::max(needed * 1.1, pool_growth_ * 0.8), 1.0, 8.0);
    MeasuredBatch measured(*this, run, bricks.first(count), settings);
    if (measured.hopeful().empty()) {
      place(measured);
    } else {
      std::byte* aside = reserve(kAsideBytes, measured.size_bytes() + Pool::kSlack);
      measured.write(aside);
      take_pyramids(bricks.first(count), settings, aside, measured.bricks(), measured.hopeful(),
                    take);
    }
    bricks = bricks.subspan(count);
  }
}

std::vector<uint64_t> Engine::estimate_sizes(std::span<const EncodeJob> bricks,
                                             const EncodeSettings& settings) {
  const StandardArithmetic standard;
  Batch batch = batch_of(settings);
  batch.size_only = true;
  std::vector<BrickJob> jobs;
  std::vector<std::vector<Scale>> planes;
  uint64_t pool_bytes = 0;
  for (EncodeSettings own = settings; const EncodeJob& brick : bricks) {
    own.chunk = {.shape = brick.values.shape, .frame_count = brick.frame_count};
    jobs.push_back(encoder_job(brick, own, Body::kBlocks, planes.emplace_back()));
    pool_bytes += usual_pool_bytes(jobs.back(), batch);
  }
  BatchRun run(*this, batch, std::move(jobs), pool_bytes);
  run.run(measuring_steps(batch));
  std::vector<uint64_t> sizes;
  for (const Outcome& outcome : run.outcomes()) sizes.push_back(outcome.size_bytes);
  return sizes;
}

void Engine::encode_by_steps(std::span<const EncodeJob> bricks, const EncodeSettings& settings,
                             const Take& take) {
  const auto place = [&](MeasuredBatch& batch) {
    std::byte* next = reserve(kBytes, batch.size_bytes() + Pool::kSlack);
    batch.write(next);
    take(next, batch.bricks());
  };
  encode_batches(bricks, settings, place, take);
}

std::vector<PlacedBrick> Engine::encode_by_steps_into(std::span<const EncodeJob> bricks,
                                                      const EncodeSettings& settings,
                                                      std::span<std::byte> room) {
  std::vector<PlacedBrick> results;
  const auto place = [&](MeasuredBatch& batch) {
    batch.write(claim(room, batch.bricks(), results));
  };
  encode_batches(bricks, settings, place,
                 [&](const std::byte* bytes, std::span<const PlacedBrick> made) {
                   transfer(bytes, claim(room, made, results), total_bytes(made));
                 });
  leave_running();
  return results;
}

}  // namespace cubelet
