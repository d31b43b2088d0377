#include "app/jobs/compare_file.hpp"

#include "app/cli/options.hpp"
#include "app/cli/pairs.hpp"
#include "app/cli/text.hpp"
#include "app/commands/commands.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::app {
namespace {

Json json_of(const DatasetComparison& found) {
  const Difference& difference = found.difference;
  Json json = dataset_json(found.dataset);
  json.set("max_error", static_cast<double>(difference.worst_error()));
  json.set("rmse", static_cast<double>(difference.rmse()));
  json.set("psnr", static_cast<double>(difference.psnr()));
  json.set("range", static_cast<double>(difference.range()));
  json.set("mean_error", static_cast<double>(difference.mean_error()));
  json.set("zeros_changed", difference.zeros_changed_count());
  json.set("became_zero", difference.became_zero_count());
  json.set("became_marked", difference.became_marked_count());
  json.set("missing_changed", difference.missing_changed_count());
  return found.bounded ? json.set("bound_holds", found.holds) : json;
}

std::string line_of(const DatasetComparison& found) {
  const Difference& difference = found.difference;
  std::string line =
      fmt::format("{}  worst error {:.6g}  RMSE {:.6g}  PSNR {:.2f} dB  mean error {:.3g}",
                  dataset_text(found.dataset), difference.worst_error(), difference.rmse(),
                  difference.psnr(), difference.mean_error());
  for (const auto& [what, count] : {std::pair("zeros changed", difference.zeros_changed_count()),
                                    {"became zero", difference.became_zero_count()},
                                    {"missing values changed", difference.missing_changed_count()},
                                    {"became marked", difference.became_marked_count()}}) {
    if (count > 0) line += fmt::format("  {}: {}", what, count);
  }
  if (const auto& guarantee = found.dataset.guarantee) {
    line += fmt::format("  {}: {}", found.holds ? "holds" : "BROKEN", guarantee_text(*guarantee));
  }
  return line;
}

void check_links(const FileJob& job, const std::vector<FileLink>& links, FileResult& result) {
  const auto broken = std::ranges::find_if(
      links, [&](const auto& link) { return link.breaks_between(job.original, job.input); });
  if (broken == links.end()) return;
  result.errors.push_back(
      fmt::format("its link to {} leads nowhere, and the original's does not", broken->name));
}

void compare_pair(Task& task, const InputOptions& how, CompareOptions options) {
  const FileJob& job = task.job;
  options.original_name = job.original;
  const auto original =
      within("original " + job.original, [&] { return open_input(job.original, how); });
  const auto other = open_input(job.input, how);
  task.admit(*other);
  const Comparison comparison =
      compare_files(*original, *other, options, task.codec(), task.share, task.observer);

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
  if (comparison.unread_count > 0 && !options.may_be_empty) {
    task.observer.warn(
        fmt::format("the values of {} lie in other files and were not compared; compare those "
                    "files, or name a dataset with -d",
                    counted(comparison.unread_count, "dataset")));
  }
  if (comparison.is_strict) check_links(job, other->linked_files(), task.result);
}

// False for two files of another format that differ, whose values may yet be alike.
bool compare_plainly(Task& task) {
  const FileJob& job = task.job;
  task.result.report.json.set("original", job.original);
  if (job.kind == FileJob::Kind::kLink) {
    const auto text = link_text(job.input);
    if (!text || link_text(job.original) != text) {
      throw Failure("it is not a link to where {} leads", job.original);
    }
    check_links(job, {{FileLink::Kind::kSymbolic, *text}}, task.result);
    if (!task.result.errors.empty()) return true;
  } else {
    const auto original =
        within("original " + job.original, [&] { return std::make_unique<File>(job.original); });
    const File other(job.input);
    if (original->size() != other.size() || !same_bytes(*original, other, other.size())) {
      if (contents_of(job.original) == Format::kForeign &&
          contents_of(job.input) == Format::kForeign)
        return false;
      throw Failure("its bytes are not those of {}", job.original);
    }
  }
  task.result.report.lines = {fmt::format("{} against {}: the same", job.input, job.original)};
  return true;
}

int compare(const Arguments& arguments) {
  const std::vector<std::string>& names = arguments.files();
  if (names.size() != 2)
    throw UsageError("compare takes two files, or with -r two folders: ORIGINAL and OTHER");
  const InputOptions how = input_options_of(arguments);
  const Resources resources = resources_of(arguments);
  const bool folders = arguments.has("recursive") && std::ranges::any_of(names, [](auto& name) {
                         return state_of(name).value_or(FileState{}).is_folder();
                       });
  const CompareOptions options{.patterns = patterns_of(arguments),
                               .fills = fills_of(arguments),
                               .strict = arguments.has("strict"),
                               .may_be_empty = folders,
                               .threads = resources.threads,
                               .memory_bytes = resources.memory_bytes};
  FileJobs list = folders ? list_pairs(arguments, names[0], names[1]) : FileJobs{};
  if (!folders) list.jobs.push_back({.input = names[1], .original = names[0]});
  return run_batch(arguments, list, [&](Task& task) {
    if (task.job.kind == FileJob::Kind::kArrays || !compare_plainly(task))
      compare_pair(task, how, options);
  });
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
          "  cubelet compare -r --strict runs packed\n"
          "  cubelet compare run.h5 back.h5 -d '/fields/*' --json\n",
          compare};
}

}  // namespace cubelet::app
