// The extremes of a view, from the surveys of its blocks.
#include <algorithm>

#include "bitstream/batch_run.hpp"

namespace cubelet {

Extremes Engine::scan(const View& values, const Fills& fills) {
  if (values.shape.count() == 0) return {};
  Batch settings;
  settings.missing = {fills};
  BatchRun run(*this, settings, {brick_job(values, 1, 0)}, 0);
  const size_t size_bytes = run.batch().block_count * sizeof(BlockSurvey);
  const std::span surveys(reinterpret_cast<BlockSurvey*>(reserve(kHostBytes, size_bytes)),
                          run.batch().block_count);
  const auto survey = [&](Step step) {
    run.run({&step, 1});
    transfer(run.batch().surveys, surveys.data(), size_bytes);
    finish();
  };
  survey(Step::kSurvey);
  uint64_t present_count = values.shape.count();
  KeyRange outer{~uint64_t{0}, 0};
  std::vector<uint64_t> keys;
  const auto note_keys = [&](const BlockSurvey& block) {
    if (block.lowest_key <= block.highest_key)
      keys.insert(keys.end(), {block.lowest_key, block.highest_key});
  };
  for (const BlockSurvey& block : surveys) {
    present_count -= block.missing_count;
    note_keys(block);
  }
  if (present_count == 0) return {};

  // Only a block that holds an extreme can hide the runner-up.
  for (const uint64_t key : keys)
    outer = {std::min(outer.lowest, key), std::max(outer.highest, key)};
  run.batch().outer = outer;
  survey(Step::kNarrow);
  std::ranges::for_each(surveys, note_keys);
  return extremes_of(values.type, present_count, std::move(keys));
}

}  // namespace cubelet
