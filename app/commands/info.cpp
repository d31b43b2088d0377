#include <algorithm>

#include "app/cli/options.hpp"
#include "app/cli/text.hpp"
#include "app/commands/commands.hpp"
#include "app/jobs/examine.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::app {
namespace {

// The chunk cache that lets a reader go through slice by slice, and decode each brick once.
uint64_t layer_bytes(const Entry& entry, const Dims& chunk) {
  Dims grid = grid_of(entry.shape, chunk);
  grid.front() = 1;
  return product(grid, product(chunk, entry.element->size()));
}

void describe_bricks(const Entry& entry, const Survey& survey, bool is_bare, Json& json,
                     std::vector<std::string>& lines) {
  Json modes;
  std::string counts;
  for (size_t mode = 0; mode < kModeNames.size(); ++mode) {
    const uint64_t count = survey.blocks_by_mode.at(mode);
    modes.set(kModeNames.at(mode), count);
    if (count == 0) continue;
    counts += fmt::format("{}{} {}", counts.empty() ? "" : ", ", count, kModeNames.at(mode));
  }
  const Dims brick = entry.element->without_parts(survey.chunk);
  json.set("brick", brick).set("bricks", survey.brick_count).set("blocks_by_mode", modes);
  json.set<uint64_t>("format_version", survey.format_version);
  lines.push_back("    size    " + size_change(entry.size_bytes(), survey.stored_bytes));
  lines.push_back(fmt::format("    bricks  {} of {}, format version {}", survey.brick_count,
                              shape_text(brick), survey.format_version));
  if (const auto axis = survey.frame_axis) {
    json.set<uint64_t>("frame_axis", *axis);
    lines.push_back(*axis < brick.size() ? fmt::format("    frames  along axis {}", *axis)
                                         : "    frames  the real and the imaginary part");
  }
  lines.push_back("    blocks  " + (counts.empty() ? "none" : counts));
  if (is_bare) return;
  const uint64_t cache_bytes = layer_bytes(entry, survey.chunk);
  json.set("rdcc_nbytes", cache_bytes);
  lines.push_back(fmt::format("    cache   rdcc_nbytes={} holds one layer of bricks", cache_bytes));
}

Json describe(const Container& input, const Entry& entry, FileResult& result) {
  const Survey survey = survey_of(input, entry);
  DatasetOutcome dataset(entry);
  dataset.guarantee = input.guarantee(entry);
  dataset.brick_bytes = entry.compressed ? survey.stored_bytes : 0;
  dataset.damage = survey.damage;
  Json json = dataset_json(dataset);
  json.set("compressed", entry.compressed).set("stored_bytes", survey.stored_bytes);
  std::vector<std::string>& lines = result.report.lines;
  lines.push_back(dataset_text(dataset));
  if (!entry.compressed) {
    json.set("filters", survey.filters);
    lines.back() += entry.indirect ? "  stored elsewhere" : "  " + size_text(survey.stored_bytes);
    for (const std::string& filter : survey.filters) lines.back() += ", filter " + filter;
    if (!dataset.guarantee) return json;
  }
  lines.push_back("    bound   " +
                  (dataset.guarantee ? guarantee_text(*dataset.guarantee) : "none is recorded"));
  for (const std::string& what : dataset.guarantee.value_or(Guarantee{}).kept_exact) {
    lines.push_back("    exact   " + what);
  }
  for (const std::string& what : dataset.guarantee.value_or(Guarantee{}).tightened) {
    lines.push_back("    tighter " + what);
  }
  if (entry.compressed) describe_bricks(entry, survey, input.is_bare(), json, lines);
  report_damage(dataset, result);
  return json;
}

int info(const Arguments& arguments) {
  const InputOptions options = input_options_of(arguments);
  const auto patterns = patterns_of(arguments);
  const auto show = [&](Task& task) {
    const FileJob& job = task.job;
    FileResult& result = task.result;
    const auto input = open_input(job.input, options);
    task.share = task.budget.admit({1, 0});
    const char* seal = name_of(input->ending().seal);
    const auto chosen = select(patterns, input->entries());
    result.report.lines.push_back(
        fmt::format("{}: {}, {}, {} compressed, {}", job.input, size_text(input->file().size()),
                    counted(input->entries().size(), "dataset"),
                    std::ranges::count_if(input->entries(), &Entry::compressed), seal));
    std::vector<Json> datasets;
    for (const Entry* entry : chosen) {
      datasets.push_back(within(entry->label(), [&] { return describe(*input, *entry, result); }));
    }
    result.report.json.set("file_bytes", input->file().size()).set("seal", seal);
    result.report.json.set("device", "cpu").set("datasets", datasets);
  };
  return run_batch(arguments, list_jobs(arguments, Direction::kReadOnly), show);
}

}  // namespace

Command info_command() {
  return {"info",
          "FILE... [OPTION]...",
          "List datasets with their bounds, sizes and blocks by mode",
          {{"Options", {dataset_option()}}, raw_options()},
          "  cubelet info run.cbl.h5\n"
          "  cubelet info -r packed --json\n",
          info};
}

}  // namespace cubelet::app
