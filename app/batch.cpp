#include "app/batch.hpp"

#include <filesystem>
#include <sstream>

#include "app/signals.hpp"
#include "app/text.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/watch.hpp"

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

// How far a batch has come, which is what outlasts a crash.
struct Position {
  Tally tally;
  // An earlier file of this process may have spoilt its memory, so a crash proves nothing.
  bool after_another = false;
  formats::Crashes crashes;  // on the file that is next

  [[nodiscard]] std::string text() const {
    std::string words = fmt::format("{} {} {} {} {} {:d}", tally.done, tally.skipped, tally.failed,
                                    tally.input_bytes, tally.output_bytes, after_another);
    for (const uint64_t part : crashes) words += fmt::format(" {}", part);
    return words;
  }

  static Position after_crash(const std::string& text) {
    Position position;
    Tally& tally = position.tally;
    bool blameless = false;
    std::istringstream words(text);
    words >> tally.done >> tally.skipped >> tally.failed >> tally.input_bytes >>
        tally.output_bytes >> blameless;
    for (uint64_t part = 0; !blameless && words >> part;) position.crashes.push_back(part);
    return position;
  }
};

formats::Json name_job(const Job& job, const char* status) {
  formats::Json json;
  json.set("input", job.input);
  if (!job.output.empty()) json.set("output", job.output);
  return json.set("status", status);
}

std::string summary(const Tally& tally, uint64_t passed_over) {
  std::string text =
      fmt::format("{}: {} done, {} skipped, {} failed", counted(tally.count(), "file"), tally.done,
                  tally.skipped, tally.failed);
  if (tally.output_bytes > 0) text += "; " + size_change(tally.input_bytes, tally.output_bytes);
  if (passed_over > 0) text += fmt::format("; {} left out", counted(passed_over, "other file"));
  return text;
}

// Returns false, having said why, if `action` throws or lists an error.
bool run_job(Console& console, const Job& job, const FileAction& action, FileResult& result) {
  std::vector<std::string> warnings;
  formats::Json& json = result.report.json = name_job(job, "ok");
  try {
    if (!job.problem.empty()) throw formats::Failure("{}", job.problem);
    action(job, console.observer(job.input, warnings), result);
  } catch (const std::bad_alloc&) {
    result.errors.emplace_back("out of memory; try a smaller --memory, or fewer --threads");
  } catch (const Error& error) {
    result.errors.push_back(formats::with_remedy(error));
  } catch (const std::exception& error) {
    result.errors.emplace_back(error.what());
  }
  if (!result.errors.empty()) {
    json.set("status", "failed").set("error", result.errors.front()).set("errors", result.errors);
  }
  json.set("warnings", warnings);
  console.show(result.report);
  for (const std::string& error : result.errors) console.complain(job.input + ": " + error);
  return result.errors.empty();
}

}  // namespace

int run_batch(const Arguments& arguments, const JobList& list, const FileAction& action) {
  Console console(arguments);
  Position position = Position::after_crash(state_before_crash().value_or(""));
  Tally& tally = position.tally;
  // Each try at salvage leaves out what the ones before it crashed on.
  const size_t max_crashes = arguments.has("salvage") ? formats::kMaxCrashes : 1;
  while (tally.count() < list.jobs.size()) {
    Job job = list.jobs[tally.count()];
    job.crashes = position.crashes;
    if (job.crashes.size() >= max_crashes) {
      job.problem = "the program crashed or stalled on this file, which is probably damaged";
    }
    std::error_code ignored;
    if (arguments.has("skip-existing") && job.problem.empty() &&
        std::filesystem::is_regular_file(job.output, ignored)) {
      ++tally.skipped;
      console.show({{fmt::format("{}: skipped, since {} exists", job.input, job.output)},
                    name_job(job, "skipped")});
    } else {
      FileResult result;
      if (job.problem.empty()) restart_on_crash(position.text());
      formats::Watch::clear_allowance();
      ++(run_job(console, job, action, result) ? tally.done : tally.failed);
      tally.input_bytes += result.input_bytes;
      tally.output_bytes += result.output_bytes;
    }
    position.after_another = true;
    position.crashes.clear();
    restart_on_crash(position.text());
  }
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
