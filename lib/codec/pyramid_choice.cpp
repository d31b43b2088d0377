#include "codec/pyramid_choice.hpp"

#include "codec/batch_run.hpp"
#include "codec/envelope.hpp"
#include "codec/pyramid/levels.hpp"

namespace cubelet {
namespace {

constexpr Step kPyramidSteps[] = {Step::kSurvey, Step::kPlanBrick, Step::kEncodePyramid};
constexpr Step kSealSteps[] = {Step::kSumToSeal, Step::kSeal};

// Frames go end to end along z.
Shape unfolded_shape(const EncodeJob& brick) {
  const Shape shape = brick.values.shape;
  if (brick.own_width == 0) return {brick.frame_count * shape.z, shape.y, shape.x};
  return {brick.frame_count, static_cast<int>(shape.count() / brick.own_width), brick.own_width};
}

// Blocks of 32^3 suit a plane or a thin stack badly.
bool is_thin(const EncodeJob& brick) {
  const Shape shape = unfolded_shape(brick);
  return std::min({shape.z, shape.y, shape.x}) < kEdge / 2;
}

// A pyramid is slower to decode, and is always decoded whole, so it must save this much. Where
// learned bases fit a volume, they also leave its errors far below the bound.
double least_saving(const EncodeJob& brick, const Outcome& blocks) {
  return is_thin(brick) ? 0.02 : 0.05 + 0.28 * std::clamp(blocks.learning_gain - 1.3, 0.0, 1.0);
}

double bits_each(const EncodeJob& brick, const Outcome& blocks) {
  return 8 * static_cast<double>(blocks.size_bytes) /
         static_cast<double>(unfolded_shape(brick).count());
}

bool is_possible(const EncodeJob& brick, const EncodeSettings& settings, const Outcome& blocks) {
  constexpr uint64_t kLeastBytes = 128;
  return settings.speed == Speed::kDefault && !settings.blocks_only &&
         blocks.size_bytes >= kLeastBytes &&
         unfolded_shape(brick).count() <= pyramid::kMostPyramidValues &&
         settings.error_mode != ErrorMode::kPointwise;
}

// The limits come from the volumes and fields of the size page.
bool is_likely(const EncodeJob& brick, const EncodeSettings& settings, const Outcome& blocks) {
  const double bits = bits_each(brick, blocks);
  if (error_mode_of(settings) == ErrorMode::kLossless) return bits < 2;
  const int depth = brick.own_width > 0 ? 1 : brick.values.shape.z;
  if (brick.frame_count > 1 && depth > 1 && depth < kEdge) return false;  // it has four axes
  if (blocks.share_from_frames > 0.6 && bits > 0.25) return false;
  const double learned_bits = bits * (blocks.learning_gain - 1);
  const Shape shape = unfolded_shape(brick);
  if (is_thin(brick)) return bits < 10 && (shape.z < 4 || learned_bits < 0.6);
  // Blocks store a mask that repeats along z once, as that of land does. A pyramid pays for it in
  // every plane. But where the mask leaves little, the blocks that it cuts waste more than that.
  const bool has_plain_mask = blocks.missing_count > shape.count() / 16 &&
                              blocks.missing_count < shape.count() / 4 * 3 &&
                              blocks.mask_bytes < blocks.missing_count / 80U &&
                              uint64_t{blocks.mask_bytes} * shape.z > blocks.size_bytes / 10;
  return bits < (settings.error_mode == ErrorMode::kAverage ? 1 : 3) && learned_bits < 0.25 &&
         !has_plain_mask;
}

// In bytes. Under an average bound the two differ in their errors too.
double saving(const PlacedBrick& blocks, const Outcome& pyramid) {
  return static_cast<double>(blocks.size_bytes) - static_cast<double>(pyramid.size_bytes) +
         (blocks.relative_squared_error - pyramid.relative_squared_error) * kBitsForSquaredUnit / 8;
}

}  // namespace

std::optional<double> saving_for_pyramid(const EncodeJob& brick, const EncodeSettings& settings,
                                         const Outcome& blocks) {
  const bool is_worth_trying =
      is_possible(brick, settings, blocks) && is_likely(brick, settings, blocks);
  return is_worth_trying ? std::optional(least_saving(brick, blocks)) : std::nullopt;
}

uint64_t pyramid_pool_bytes(const BrickJob& job, uint64_t bytes_for_each_value) {
  const auto count = std::min<uint64_t>(job.value_count(), pyramid::kMostPyramidValues);
  return count * bytes_for_each_value + 2 * job.size_bytes + 500'000;
}

void Engine::take_pyramids(std::span<const EncodeJob> bricks, const EncodeSettings& settings,
                           const std::byte* bytes, std::span<const PlacedBrick> made,
                           std::span<const Hopeful> hopeful, const Take& take) {
  Batch batch = batch_of(settings);
  batch.fast = true;  // no palette is looked for
  size_t done = 0;
  const auto take_blocks_before = [&](size_t end) {
    const auto run = made.subspan(done, end - done);
    if (!run.empty()) take(bytes, run);
    bytes += total_bytes(run);
    done = end;
  };
  while (!hopeful.empty()) {
    std::vector<BrickJob> jobs;
    std::vector<std::vector<Scale>> planes;
    uint64_t pool_bytes = 0;
    do {
      const auto [index, least] = hopeful[jobs.size()];
      const EncodeJob& brick = bricks[index];
      BrickJob& job =
          jobs.emplace_back(encoder_job(brick, settings, Body::kPyramid, planes.emplace_back()));
      job.unfolded = unfolded_shape(brick);
      const double share = batch.error_mode == ErrorMode::kAverage ? 1.25 : 1 - least;
      job.size_bytes = static_cast<uint64_t>(static_cast<double>(made[index].size_bytes) * share);
      pool_bytes += pyramid_pool_bytes(job, 22);
    } while (jobs.size() < hopeful.size() && pool_bytes < 3 * pool_budget());

    BatchRun run(*this, batch, std::move(jobs), pool_bytes);
    run.run(kPyramidSteps);
    const std::span<const Outcome> outcomes = run.outcomes();
    for (size_t i = 0; i < outcomes.size(); ++i) {
      const PlacedBrick& blocks = made[hopeful[i].index];
      const double least = hopeful[i].least_saving * static_cast<double>(blocks.size_bytes);
      run.jobs()[i].bytes = saving(blocks, outcomes[i]) >= least ? outcomes[i].bytes : nullptr;
      run.jobs()[i].size_bytes = outcomes[i].size_bytes;
    }
    run.queue(kSealSteps);
    for (size_t i = 0; i < outcomes.size(); ++i) {
      const Outcome& outcome = outcomes[i];
      if (run.jobs()[i].bytes == nullptr) continue;
      take_blocks_before(hopeful[i].index);
      const PlacedBrick pyramid{outcome.size_bytes, outcome.relative_squared_error,
                                outcome.worst_error, outcome.is_exact, made[done].range};
      take(reinterpret_cast<const std::byte*>(outcome.bytes), {&pyramid, 1});
      bytes += made[done++].size_bytes;
    }
    finish();
    hopeful = hopeful.subspan(outcomes.size());
  }
  take_blocks_before(made.size());
}

}  // namespace cubelet
