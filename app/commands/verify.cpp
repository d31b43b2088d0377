#include "app/commands.hpp"
#include "app/options.hpp"
#include "app/text.hpp"
#include "formats/transcode/examine.hpp"

namespace cubelet::app {
namespace {

int verify(const Arguments& arguments) {
  const JobList list = list_jobs(arguments, Direction::kReadOnly);
  const auto check = [&](Task& task) {
    const Codec& codec = task.codec();
    const formats::Observer& observer = task.observer;
    FileResult& result = task.result;
    const formats::Input input(task.job.input);
    task.admit(input);
    const formats::SealState seal = formats::seal_state(input);
    const formats::Outcome outcome = formats::verify_file(input, codec, task.share, observer);
    if (seal == formats::SealState::kAbsent && outcome.datasets.empty()) {
      constexpr const char* kNothing = "it has no seal and no compressed dataset to check";
      if (std::ranges::count(arguments.files(), task.job.input) > 0) {
        throw formats::Failure("{}", kNothing);
      }
      result.skipped = true;
      result.report.lines = {fmt::format("{}: skipped, since {}", task.job.input, kNothing)};
      return;
    }
    if (seal == formats::SealState::kAbsent && !input.is_encoded()) {
      observer.warn(formats::kUnsealedWarning);
    }
    result.report.lines.emplace_back();
    result.report.json.set("seal", formats::name_of(seal));
    report_outcome(outcome, "verified", result);
    result.report.lines.front() = fmt::format(
        "{}: {}, {}, {} decoded on {}", task.job.input,
        result.errors.empty() ? "ok" : counted(result.errors.size(), "damaged brick"),
        formats::name_of(seal), counted(outcome.datasets.size(), "dataset"), device_text(outcome));
  };
  Batch batch(arguments, list);
  bool any_checked = !list.of_other_shards.empty();
  batch.run(check, [&](Finished finished) {
    any_checked = any_checked || !finished.result.skipped;
    batch.report(finished);
  });
  const int status = batch.end();
  if (!any_checked) throw formats::Failure("nothing was verified: no file is compressed or sealed");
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
