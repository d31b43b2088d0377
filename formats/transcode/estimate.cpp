#include "formats/transcode/estimate.hpp"

#include "formats/io/failure.hpp"
#include "formats/transcode/examine.hpp"
#include "formats/transcode/trial.hpp"

namespace cubelet::formats {
namespace {

// A superblock, a root group and a dataset's header.
constexpr uint64_t kBareFileBytes = 1100;

// Its key and address, in nodes that are two thirds full.
uint64_t index_bytes(const Entry& entry, uint64_t brick_count) {
  return brick_count * 12 * (entry.shape.size() + 3);
}

}  // namespace

Estimate estimate_file(const Input& input, const CompressOptions& options, const Codec& codec,
                       const Observer& observer) {
  const std::vector<Plan> plans = plan_file(input, options, observer);
  Estimate estimate{outcome_before(input, options, plans)};
  const SampleLimits limits = limits_among(std::ranges::count_if(plans, &Plan::compress));
  const h5::Source* source = input.hdf5();
  uint64_t kept_bytes = source != nullptr ? body_bytes(input) : kBareFileBytes;
  uint64_t added_bytes = kSmallestSeal + kStampBytes;
  for (size_t i = 0; i < plans.size(); ++i) {
    if (!plans[i].compress) continue;
    const Entry& entry = *plans[i].entry;
    DatasetOutcome& dataset = estimate.outcome.datasets[i];
    within(entry.label(), [&] {
      Trial trial(input, codec, plans[i], options.brick, limits);
      Forecast forecast = trial.forecast();
      estimate.outcome.add_device(forecast.device);
      if (forecast.brick_bytes > most_brick_bytes(input, plans[i])) {
        dataset.note = kWouldNotShrink;
        return;
      }
      if (!forecast.erasure.empty()) forecast.warnings.push_back(forecast.erasure);
      for (const std::string& text : forecast.warnings) observer.warn(entry.label() + ": " + text);
      dataset.coded = true;
      dataset.guarantee = forecast.guarantee;
      dataset.brick_bytes = forecast.brick_bytes;
      added_bytes += forecast.brick_bytes + kRecordBytes +
                     std::max(kIndexBytes, index_bytes(entry, trial.brick_count()));
      if (source != nullptr && !entry.indirect) {
        const h5::Dataset original = source->dataset(*entry.object);
        kept_bytes -= std::min(kept_bytes, original.stored_bytes() + original.index_bytes());
      }
    });
    observer.progress(static_cast<double>(i + 1) / static_cast<double>(plans.size()));
  }
  warn_of_file(estimate.outcome, observer);
  estimate.output_bytes = kept_bytes + added_bytes;
  return estimate;
}

}  // namespace cubelet::formats
