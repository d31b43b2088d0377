#include "app/jobs/compress_file.hpp"

#include "app/jobs/dataset_encoder.hpp"
#include "app/jobs/lookahead.hpp"

namespace cubelet::app {
namespace {

FileOutcome write_by_plans(const Container& input, const std::vector<Plan>& plans,
                           PendingFile& output, const CompressOptions& options, const Codec& codec,
                           Budget::Share& share, const Observer& observer,
                           const std::optional<std::string>& dispatcher) {
  FileOutcome outcome = outcome_before(input, options, plans);
  Compressing job{.is_portable = options.portable};
  std::vector<size_t> places;  // among the plans, of the job's entries
  double total_bytes = 0;
  for (size_t place = 0; place < plans.size(); ++place) {
    if (!plans[place].compress) continue;
    places.push_back(place);
    job.entries.push_back(plans[place].entry);
    total_bytes += static_cast<double>(plans[place].entry->size_bytes());
  }
  Steps steps(observer.progress, total_bytes);
  const auto encoder_for = [&](size_t index) {
    const int threads = std::min(need_of(*job.entries[index]).threads, share.admitted().threads);
    return std::make_unique<DatasetEncoder>(input, plans[places[index]], codec, dispatcher,
                                            threads);
  };
  std::vector<std::unique_ptr<DatasetEncoder>> encoders(places.size());
  // A cluster has workers of its own.
  Lookahead ahead(share, dispatcher ? Entries() : job.entries, [&](size_t index) {
    encoders[index] = encoder_for(index);
    return encoders[index]->work_ahead();
  });
  job.encode = [&](size_t index, const Compressing::MakeStore& make_store) {
    const auto encoder = ahead.await(index) ? std::move(encoders[index]) : encoder_for(index);
    const Progress progress = steps.next(static_cast<double>(job.entries[index]->size_bytes()));
    DatasetOutcome& dataset = outcome.datasets[places[index]];
    const auto report =
        encoder->write(make_store(encoder->chunk()), dataset, {observer.warn, progress});
    if (report) {
      outcome.take(*report, observer);
    } else {
      dataset.note = kWouldNotShrink;
    }
    return report.has_value();
  };
  input.write_compressed(output, job, observer);
  return outcome;
}

}  // namespace

FileOutcome compress_file(const Container& input, PendingFile& output,
                          const CompressOptions& options, const Codec& codec, Budget::Share& share,
                          const Observer& observer, const std::optional<std::string>& dispatcher) {
  std::vector<Plan> plans = plan_file(input, options, observer);
  FileOutcome outcome =
      write_by_plans(input, plans, output, options, codec, share, observer, dispatcher);
  // libhdf5 may find no use for the room of bricks that were given up. The file is then written
  // again without them.
  const bool is_wasteful =
      output.unused_bytes > std::max<uint64_t>(output.file().size() / 100, 1 << 20);
  bool has_changed = false;
  for (size_t i = 0; is_wasteful && i < plans.size(); ++i) {
    if (!plans[i].compress || outcome.datasets[i].coded) continue;
    plans[i].compress = false;
    plans[i].note = kWouldNotShrink;
    has_changed = true;
  }
  if (has_changed) {
    output.file().truncate(0);
    outcome = write_by_plans(input, plans, output, options, codec, share, {}, dispatcher);
  }
  warn_of_file(outcome, observer);
  return outcome;
}

}  // namespace cubelet::app
