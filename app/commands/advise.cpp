#include <fmt/format.h>

#include "app/cli/options.hpp"
#include "app/cli/other_formats.hpp"
#include "app/cli/output_names.hpp"
#include "app/cli/policy.hpp"
#include "app/cli/text.hpp"
#include "app/cli/values.hpp"
#include "app/commands/commands.hpp"
#include "app/figures/advice_figure.hpp"
#include "app/figures/panels.hpp"
#include "app/jobs/taken_in.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/file_metadata.hpp"

namespace cubelet::app {
namespace {

Json json_of(const Advice& advice) {
  std::vector<Json> options;
  for (const Rung& rung : advice.ladder) {
    Json& option = options.emplace_back();
    option.set("bound",
               Json().set("kind", advice.bound_of(rung.bound).name()).set("value", rung.bound));
    option.set("error_limit", rung.error_limit).set("ratio", rung.ratio).set("psnr", rung.psnr);
    option.set("tightened", rung.tightened);
  }
  Json json = dataset_json(advice.dataset);
  json.set("range", advice.range).set("sampled", advice.sampled);
  if (advice.noise) json.set("noise", *advice.noise).set("noise_bound", *advice.noise_bound);
  return json.set("options", options).set<uint64_t>("suggested", advice.suggested);
}

void add_lines(const Advice& advice, std::vector<std::string>& lines) {
  std::string head = fmt::format("{}  range {:.4g}", dataset_text(advice.dataset), advice.range);
  if (advice.sampled) head += ", from samples";
  if (!advice.dataset.note.empty()) head += fmt::format("  ({})", advice.dataset.note);
  lines.push_back(head);
  if (advice.noise) {
    lines.push_back(fmt::format("    noise about {:.3g}; {} stays below it", *advice.noise,
                                *advice.noise_bound > 0
                                    ? fmt::format("--abs {}", *advice.noise_bound)
                                    : "only --lossless"));
  }
  const bool is_absolute = advice.kind == BoundKind::kAbs;
  lines.push_back(fmt::format("   {:>11} {:>9} {:>9} {:>9}", is_absolute ? "--abs" : "--pointwise",
                              is_absolute ? "of range" : "", "ratio", "PSNR"));
  for (const Rung& rung : advice.ladder) {
    std::string line =
        rung.bound > 0
            ? fmt::format("    {:>10} {:>9} {:>9.2f} {:>6.1f} dB", rung.bound,
                          is_absolute ? fmt::format("{:.1e}", rung.bound / advice.range) : "",
                          rung.ratio, rung.psnr)
            : fmt::format("    {:>10} {:>9} {:>9.2f} {:>9}", "lossless", "", rung.ratio, "");
    if (&rung == &advice.ladder[advice.suggested]) line += "  <- " + advice.reason;
    if (!rung.tightened.empty()) line += "  (the guards tighten it)";
    lines.push_back(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

// One bound where one will do. Otherwise each volume that may change is named with its own.
std::vector<std::string> bound_words(const std::vector<Advice>& volumes) {
  constexpr size_t kMostNamed = 12;
  const auto bound_of = [](const Advice& advice) { return advice.ladder[advice.suggested].bound; };
  std::vector<const Advice*> open;
  for (const Advice& advice : volumes) {
    if (advice.dataset.note.empty()) open.push_back(&advice);
  }
  const auto is_lossless = [&](const Advice* advice) { return bound_of(*advice) == 0; };
  if (std::ranges::all_of(open, is_lossless)) return {"--lossless"};
  if (open.size() == 1) {
    return {fmt::format("--{}", open[0]->suggestion().name()),
            fmt::format("{}", bound_of(*open[0]))};
  }
  const auto is_absolute = [](const Advice* advice) {
    return advice->suggestion().kind == BoundKind::kAbs;
  };
  if (open.size() > kMostNamed && std::ranges::all_of(open, is_absolute)) {
    double fraction = 1;
    for (const Advice* advice : open)
      fraction = std::min(fraction, bound_of(*advice) / advice->range);
    return {"--rel", fmt::format("{}", round_bound(fraction))};
  }
  std::vector<std::string> words{"--lossless"};
  for (const Advice* advice : open) {
    if (is_lossless(advice)) continue;
    words.insert(words.end(), {"-d", fmt::format("{}={}:{}", glob_for(advice->dataset.name),
                                                 advice->suggestion().name(), bound_of(*advice))});
  }
  return words;
}

std::string command_for(const Arguments& arguments, const std::string& input,
                        const std::vector<Advice>& volumes) {
  std::vector<std::string> words{"cubelet", "compress",
                                 input.starts_with('-') ? "./" + input : input};
  for (const char* option : {"shape", "type", "fill", "dataset"}) {
    for (const std::string& value : arguments.all(option)) {
      words.push_back(fmt::format("--{}={}", option, value));
    }
  }
  std::ranges::move(bound_words(volumes), std::back_inserter(words));
  std::ranges::transform(words, words.begin(), shell_word);
  return fmt::format("{}", fmt::join(words, " "));
}

std::string policy_for(const std::vector<Advice>& volumes, const std::vector<Real>& fills) {
  Policy policy;
  policy.defaults.bound = Bound{};
  policy.defaults.fills = fills;
  for (const Advice& advice : volumes) {
    policy.entries.push_back({glob_for(advice.dataset.name), advice.suggestion()});
  }
  return policy_text(policy);
}

Bytes picture_of(const std::string& input, const std::vector<Advice>& volumes) {
  const auto shown =
      std::ranges::find_if(volumes, [](const Advice& one) { return one.plane.has_value(); });
  if (shown == volumes.end()) throw Failure("it has no volume to draw; -d picks any dataset");
  return draw_advice(input + dataset_text(shown->dataset), *shown).to_png();
}

void save_advice(const Arguments& arguments, const Task& task,
                 const std::vector<std::string>& taken_in, ByteSpan bytes) {
  const FileJob& job = task.job;
  PendingFile output(job.output, arguments.has("force") || job.owns_output);
  output.file().write(0, bytes);
  FileMetadata metadata(job.input);
  metadata.take_in(taken_in);
  metadata.give_permissions(output.file(), output.temporary_path(), Permissions::Copy::kAsNew);
  task.claim_output();
  output.commit();
}

bool names_policy(const std::string& path) { return path.ends_with(".toml"); }

int advise(const Arguments& arguments) {
  const InputOptions how = input_options_of(arguments);
  const CompressOptions options{{}, patterns_of(arguments), fills_of(arguments), {}};
  FileJobs list = list_jobs(arguments, Direction::kAdvise);
  if (const auto output = arguments.one("output"); output && !list.jobs.empty()) {
    if (std::ranges::any_of(list.jobs,
                            [&](const FileJob& job) { return same_file(job.input, *output); })) {
      throw Failure("the output {} is an input", *output);
    }
    if (!names_policy(*output)) require_picture_name(*output);
    list.jobs.front().output = *output;
  }
  return run_batch(arguments, list, [&](Task& task) {
    const FileJob& job = task.job;
    const bool draws = !job.output.empty() && !names_policy(job.output);
    if (!job.output.empty())
      refuse_to_replace(job.output, arguments.has("force") || job.owns_output);
    const auto input = open_input(job.input, how);
    task.share = task.budget.admit(*input);
    const auto [volumes, rest] =
        advise_file(*input, options, draws ? kPanelPixels : 0, task.codec(), task.observer);
    Report& report = task.result.report;
    report.lines = {fmt::format("{}: {}", job.input, counted(volumes.size(), "volume"))};
    std::vector<Json> datasets;
    for (const Advice& advice : volumes) {
      datasets.push_back(json_of(advice));
      add_lines(advice, report.lines);
    }
    report_outcome(rest, "", task.result);
    report.json.set("datasets", datasets);
    const std::string policy = policy_for(volumes, options.fills);
    const auto save = [&](ByteSpan bytes) {
      save_advice(arguments, task, files_taken_in(*input, options.patterns), bytes);
    };
    if (draws) save(picture_of(job.input, volumes));
    if (names_policy(job.output)) save(std::as_bytes(std::span(policy)));
    if (volumes.empty()) return;
    report.json.set("policy", policy);
    if (volumes.size() > 1 && !names_policy(job.output)) {
      report.lines.emplace_back("# A policy for --policy, which -o NAME.toml saves:");
      for (const std::string_view line : split(policy, '\n')) report.lines.emplace_back(line);
    }
    const std::string command = command_for(arguments, job.input, volumes);
    report.lines.push_back(command);
    report.json.set("command", command);
  });
}

}  // namespace

Command advise_command() {
  return {
      "advise",
      "FILE... [-o PICTURE.png|POLICY.toml] [OPTION]...",
      "Show what ratio and PSNR each bound would give, and suggest one",
      {{"Options",
        {{"o,output", "FILE", "a PNG of the first file's largest volume, or its policy as .toml"},
         dataset_option(),
         fill_option(),
         include_option()}},
       raw_options()},
      "  cubelet advise run.h5 -o advice.png\n"
      "  cubelet advise run.nc -o policy.toml\n"
      "  cubelet advise run.nc -d '/fields/*' --json\n",
      advise};
}

}  // namespace cubelet::app
