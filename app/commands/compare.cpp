#include "formats/transcode/compare_file.hpp"

#include "app/commands.hpp"
#include "app/options.hpp"
#include "app/text.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::app {
namespace {

using formats::DatasetComparison;
using formats::Input;
using formats::Json;

Json json_of(const DatasetComparison& found) {
  const formats::Difference& difference = found.difference;
  Json json = dataset_json(found.dataset);
  json.set("max_error", static_cast<double>(difference.worst_error()));
  json.set("rmse", static_cast<double>(difference.rmse()));
  json.set("psnr", static_cast<double>(difference.psnr()));
  json.set("range", static_cast<double>(difference.range()));
  json.set("mean_error", static_cast<double>(difference.mean_error()));
  json.set("zeros_changed", difference.zeros_changed_count());
  json.set("missing_changed", difference.missing_changed_count());
  return found.bounded ? json.set("bound_holds", found.holds) : json;
}

std::string line_of(const DatasetComparison& found) {
  const formats::Difference& difference = found.difference;
  std::string line =
      fmt::format("{}  worst error {:.6g}  RMSE {:.6g}  PSNR {:.2f} dB  mean error {:.3g}",
                  dataset_text(found.dataset), difference.worst_error(), difference.rmse(),
                  difference.psnr(), difference.mean_error());
  if (difference.zeros_changed_count() > 0) {
    line += fmt::format("  zeros changed: {}", difference.zeros_changed_count());
  }
  if (difference.missing_changed_count() > 0) {
    line += fmt::format("  missing values changed: {}", difference.missing_changed_count());
  }
  if (const auto& guarantee = found.dataset.guarantee) {
    line += fmt::format("  {}: {}", found.holds ? "holds" : "BROKEN", guarantee_text(*guarantee));
  }
  return line;
}

void compare_pair(Task& task, const formats::InputOptions& how, formats::CompareOptions options) {
  const Job& job = task.job;
  options.original_name = job.original;
  const auto original = formats::within("original " + job.original,
                                        [&] { return std::make_unique<Input>(job.original, how); });
  const Input other(job.input, how);
  const Budget::Share share = task.budget.admit(other);
  const formats::Comparison comparison =
      compare_files(*original, other, options, task.codec(), task.observer);

  Report& report = task.result.report;
  const std::string device = device_text(comparison.work);
  report.lines = {fmt::format(
      "{} against {}: {} compared, {} identical,{} on {}", job.input, job.original,
      counted(comparison.datasets.size(), "dataset"),
      std::ranges::count_if(comparison.datasets, &DatasetComparison::identical),
      options.strict && comparison.faults.empty() ? " all else the same," : "", device)};
  std::vector<Json> datasets;
  for (const DatasetComparison& found : comparison.datasets) {
    datasets.push_back(json_of(found));
    if (!found.identical() || found.dataset.guarantee || found.dataset.shape.size() >= 3) {
      report.lines.push_back(line_of(found));
    }
  }
  report.json.set("original", job.original).set("device", device).set("datasets", datasets);
  task.result.errors = comparison.faults;
}

int compare(const Arguments& arguments) {
  const std::vector<std::string>& names = arguments.files();
  if (names.size() != 2) throw UsageError("compare takes two files: ORIGINAL and OTHER");
  const formats::InputOptions how = input_options_of(arguments);
  const Resources resources = resources_of(arguments);
  const formats::CompareOptions options{patterns_of(arguments),  fills_of(arguments),
                                        arguments.has("strict"), "",
                                        resources.threads,       resources.memory_bytes};
  const auto run = [&](Task& task) { compare_pair(task, how, options); };
  JobList list;
  list.jobs.emplace_back().input = names[1];
  list.jobs[0].original = names[0];
  return run_batch(arguments, list, run);
}

}  // namespace

Command compare_command() {
  return {"compare",
          "ORIGINAL OTHER [OPTION]...",
          "Measure worst error, RMSE and PSNR, and fail if a recorded bound is broken",
          {{"Options",
            {{"strict", nullptr, "compare everything; what has no recorded bound must be the same"},
             dataset_option(),
             fill_option()}},
           raw_options()},
          "  cubelet compare --strict run.h5 run.cbl.h5 && rm run.h5\n"
          "  cubelet compare run.h5 back.h5 -d '/fields/*' --json\n",
          compare};
}

}  // namespace cubelet::app
