#include "app/cli/text.hpp"
#include "app/commands/commands.hpp"
#include "app/jobs/examine.hpp"

namespace cubelet::app {
namespace {

int verify(const Arguments& arguments) {
  const FileJobs list = list_jobs(arguments, Direction::kReadOnly);
  const auto check = [&](Task& task) {
    const Codec& codec = task.codec();
    const Observer& observer = task.observer;
    FileResult& result = task.result;
    const auto input = open_input(task.job.input);
    task.admit(*input);
    const SealState seal = input->ending().seal;
    const FileOutcome outcome = verify_file(*input, codec, task.share, observer);
    if (seal == SealState::kAbsent && outcome.datasets.empty()) {
      constexpr const char* kNothing = "it has no seal and no compressed dataset to check";
      if (std::ranges::count(arguments.files(), task.job.input) > 0) {
        throw Failure("{}", kNothing);
      }
      result.skipped = true;
      result.report.lines = {fmt::format("{}: skipped, since {}", task.job.input, kNothing)};
      return;
    }
    if (seal == SealState::kAbsent && !input->is_encoded()) {
      observer.warn(kUnsealedWarning);
    }
    result.report.lines.emplace_back();
    result.report.json.set("seal", name_of(seal));
    report_outcome(outcome, "verified", result);
    result.report.lines.front() = fmt::format(
        "{}: {}, {}, {} decoded on {}", task.job.input,
        result.errors.empty() ? "ok" : counted(result.errors.size(), "damaged brick"),
        name_of(seal), counted(outcome.datasets.size(), "dataset"), device_text(outcome));
  };
  FileBatch batch(arguments, list);
  bool any_checked = !list.of_other_shards.empty();
  batch.run(check, [&](Finished finished) {
    any_checked = any_checked || !finished.result.skipped;
    batch.report(finished);
  });
  const int status = batch.end();
  if (!any_checked) throw Failure("nothing was verified: no file is compressed or sealed");
  return status;
}

}  // namespace

Command verify_command() {
  return {"verify",
          "FILE... [OPTION]...",
          "Check the seal and every checksum, and decode every brick",
          {{"Batches", {shard_option()}}},
          "  cubelet verify run.cbl.h5\n"
          "  cubelet verify -r packed --quiet && echo whole\n",
          verify};
}

}  // namespace cubelet::app
