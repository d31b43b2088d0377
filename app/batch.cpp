#include "app/batch.hpp"

#include "app/options.hpp"
#include "app/supervisor.hpp"
#include "app/text.hpp"

namespace cubelet::app {
namespace {

struct Tally {
  uint64_t done = 0;
  uint64_t skipped = 0;
  uint64_t failed = 0;
  uint64_t input_bytes = 0;
  uint64_t output_bytes = 0;

  [[nodiscard]] uint64_t count() const { return done + skipped + failed; }
};

std::string summary(const Tally& tally, uint64_t passed_over) {
  std::string text =
      fmt::format("{}: {} done, {} skipped, {} failed", counted(tally.count(), "file"), tally.done,
                  tally.skipped, tally.failed);
  if (tally.output_bytes > 0) text += "; " + size_change(tally.input_bytes, tally.output_bytes);
  if (passed_over > 0) text += fmt::format("; {} left out", counted(passed_over, "other file"));
  return text;
}

void report_job(Console& console, const Job& job, FileResult& result,
                const std::vector<std::string>& warnings, Tally& tally) {
  formats::Json& json = result.report.json;
  if (!result.errors.empty()) {
    ++tally.failed;
    json.set("status", "failed").set("error", result.errors.front()).set("errors", result.errors);
  } else if (result.skipped) {
    ++tally.skipped;
    json.set("status", "skipped");
  } else {
    ++tally.done;
  }
  if (!result.skipped) json.set("warnings", warnings);
  tally.input_bytes += result.input_bytes;
  tally.output_bytes += result.output_bytes;
  console.show(result.report);
  for (const std::string& error : result.errors) console.complain(job.input + ": " + error);
}

}  // namespace

int run_batch(const Arguments& arguments, const JobList& list, const FileAction& action) {
  Console console(arguments);
  Tally tally;
  const Listener listener{
      [&](const Job& job, double fraction) { console.show_progress(job.input, fraction); },
      [&](const Job& job, const std::string& warning) {
        console.complain(fmt::format("{}: warning: {}", job.input, warning));
      },
      [&](const Job& job, FileResult& result, const std::vector<std::string>& warnings) {
        report_job(console, job, result, warnings, tally);
      }};
  const auto open = [&] {
    Codec codec = open_codec(arguments);
    if (list.jobs.size() > 1) codec.expect_batch(list.total_bytes / sizeof(float));
    return codec;
  };
  // Each try at salvage leaves out what the ones before it crashed on.
  supervise(
      {action, resources_of(arguments), open, arguments.has("salvage") ? formats::kMaxCrashes : 1},
      list.jobs, listener);
  if (list.is_batch) console.remark(summary(tally, list.passed_over));
  return tally.failed > 0 ? 1 : 0;
}

OptionGroup batch_options() {
  return {"Batches",
          {{"skip-existing", nullptr, "leave out inputs whose output exists, to resume a batch"},
           shard_option()}};
}

Option shard_option() {
  return {"shard", "I/N|auto", "do share I (from 0) of N; auto asks mpirun or srun"};
}

}  // namespace cubelet::app
