#include "app/commands/batch.hpp"

#include "app/cli/options.hpp"
#include "app/supervisor/supervisor.hpp"

namespace cubelet::app {

void FileBatch::run(const FileAction& action, const std::function<void(Finished)>& finish) {
  const Listener listener{
      [&](const FileJob& job, double fraction) { console_.show_progress(job.input, fraction); },
      [&](const FileJob& job, const std::string& warning) {
        if (!summary_.is_news(job.input, warning)) return;
        console_.complain(fmt::format("{}: warning: {}", job.input, warning));
      },
      [&](const FileJob& job, FileResult& result, const std::vector<std::string>& warnings) {
        finish({job.input, std::move(result), warnings});
      }};
  const auto open = [&] { return open_codec(arguments_); };
  // Each try at salvage leaves out what the ones before it crashed on.
  const size_t max_crashes = arguments_.has("salvage") ? kMaxCrashes : 1;
  supervise({action, resources_of(arguments_), open, max_crashes}, list_.jobs, listener);
}

void FileBatch::report(Finished& finished) {
  FileResult& result = finished.result;
  Json& json = result.report.json;
  if (!result.errors.empty()) {
    json.set("status", "failed").set("error", result.errors.front()).set("errors", result.errors);
  } else if (result.skipped) {
    json.set("status", "skipped");
  }
  if (!result.skipped || !result.errors.empty()) json.set("warnings", finished.warnings);
  summary_.add(finished.input, result);
  console_.show(result.report);
  for (const std::string& error : result.errors) console_.complain(finished.input + ": " + error);
}

int FileBatch::end() {
  for (const std::string& warning : summary_.unsaid_warnings()) warn(warning);
  if (list_.is_batch) {
    for (const std::string& line : list_.remarks) console_.remark(line);
    for (const std::string& line : summary_.lines(list_.passed_over, arguments_.has("dry-run"))) {
      console_.remark(line);
    }
  }
  return summary_.any_failed() ? 1 : 0;
}

int run_batch(const Arguments& arguments, const FileJobs& list, const FileAction& action) {
  FileBatch batch(arguments, list);
  batch.run(action, [&](Finished finished) { batch.report(finished); });
  return batch.end();
}

Option shard_option() {
  return {"shard", "I/N|auto", "do share I (from 0) of N; auto asks mpirun or Slurm"};
}

}  // namespace cubelet::app
