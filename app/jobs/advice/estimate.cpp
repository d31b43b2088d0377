#include "app/jobs/advice/estimate.hpp"

#include "app/jobs/advice/forecaster.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::app {
namespace {

// A superblock, a root group and a dataset's header.
constexpr uint64_t kBareFileBytes = 1100;

// Its key and address, in nodes that are two thirds full.
uint64_t index_bytes(const Entry& entry, uint64_t brick_count) {
  return brick_count * 12 * (entry.shape.size() + 3);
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
      Forecaster trial(input, codec, plans[i], limits);
      Forecast forecast = trial.forecast();
      estimate.outcome.add_device(forecast.device);
      if (forecast.brick_bytes > plans[i].most_brick_bytes) {
        dataset.note = kWouldNotShrink;
        return;
      }
      for (const std::string& text : forecast.warnings) observer.warn(entry.label() + ": " + text);
      dataset.coded = true;
      dataset.guarantee = forecast.guarantee;
      dataset.brick_bytes = forecast.brick_bytes;
      added_bytes += forecast.brick_bytes + kRecordBytes +
                     std::max(kIndexBytes, index_bytes(entry, trial.brick_count()));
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
