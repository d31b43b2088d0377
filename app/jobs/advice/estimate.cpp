#include "app/jobs/advice/estimate.hpp"

#include "app/jobs/advice/forecaster.hpp"
#include "app/jobs/dataset_encoder.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::app {
namespace {

// A superblock, a root group and a dataset's header.
constexpr uint64_t kBareFileBytes = 1100;

// Its key and address, in nodes that are two thirds full.
uint64_t index_bytes(const Entry& entry, uint64_t brick_count) {
  return brick_count * 12 * (entry.shape.size() + 3);
}

// These two fill in `dataset`, and return the number of its chunks, unless it would not shrink.
std::optional<uint64_t> forecast(Forecaster trial, FileOutcome& file, DatasetOutcome& dataset,
                                 const Observer& observer) {
  const Forecast found = trial.forecast();
  file.add_device(found.device);
  if (found.brick_bytes > trial.plan().most_brick_bytes) return std::nullopt;
  for (const std::string& text : found.warnings)
    observer.warn(trial.plan().entry->label() + ": " + text);
  dataset.coded = true;
  dataset.guarantee = found.guarantee;
  dataset.brick_bytes = found.brick_bytes;
  return trial.brick_count();
}

// For a portable dataset, all of which is encoded.
std::optional<uint64_t> rehearse(const Container& input, const Plan& plan, const Codec& codec,
                                 DatasetOutcome& dataset, const Observer& observer) {
  struct CountingStore final : BrickStore {
    void begin(const Record&) override { size_bytes = count = 0; }
    void put(const Dims&, ByteSpan chunk) override {
      size_bytes += chunk.size();
      ++count;
    }
    uint64_t finish(const Record&) override { return size_bytes; }

    uint64_t size_bytes = 0;
    uint64_t count = 0;
  } store;
  const bool shrinks =
      DatasetEncoder(input, plan, codec, {}, 1).write(store, dataset, {observer.warn}).has_value();
  return shrinks ? std::optional(store.count) : std::nullopt;
}

}  // namespace

Estimate estimate_file(const Container& input, const CompressOptions& options, const Codec& codec,
                       const Observer& observer) {
  const std::vector<Plan> plans = plan_file(input, options, observer);
  Estimate estimate{outcome_before(input, options, plans)};
  const SampleLimits limits = limits_among(std::ranges::count_if(plans, &Plan::compress));
  uint64_t kept_bytes = input.is_bare() ? kBareFileBytes : input.ending().body_bytes;
  uint64_t added_bytes = kSmallestSeal + kStampBytes;
  for (size_t i = 0; i < plans.size(); ++i) {
    if (!plans[i].compress) continue;
    const Entry& entry = *plans[i].entry;
    DatasetOutcome& dataset = estimate.outcome.datasets[i];
    within(entry.label(), [&] {
      const std::optional<uint64_t> chunk_count =
          options.portable ? rehearse(input, plans[i], codec, dataset, observer)
                           : forecast(Forecaster(input, codec, plans[i], limits), estimate.outcome,
                                      dataset, observer);
      if (!chunk_count) {
        dataset.note = kWouldNotShrink;
        return;
      }
      added_bytes += dataset.brick_bytes + kRecordBytes +
                     std::max(kIndexBytes, index_bytes(entry, *chunk_count));
      if (!input.is_bare() && !entry.indirect) {
        kept_bytes -=
            std::min(kept_bytes, input.footprint(entry).stored_bytes + input.index_bytes(entry));
      }
    });
    observer.progress(static_cast<double>(i + 1) / static_cast<double>(plans.size()));
  }
  warn_of_file(estimate.outcome, observer);
  estimate.output_bytes = kept_bytes + added_bytes;
  return estimate;
}

}  // namespace cubelet::app
