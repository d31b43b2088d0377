#include "app/commands/convert_file.hpp"

#include <algorithm>
#include <filesystem>

#include "app/cli/output_names.hpp"
#include "app/cli/text.hpp"
#include "app/jobs/taken_in.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::app {
namespace {

namespace fs = std::filesystem;

class FileConversion {
 public:
  FileConversion(Task& task, const Conversion& conversion, const Handling& handling)
      : task_(task),
        job_(task.job),
        result_(task.result),
        conversion_(conversion),
        handling_(handling),
        how_(handling.output) {
    if (job_.owns_output) how_.if_present = IfPresent::kReplace;
    how_.before_naming = task.claim_output;
  }

  void run() {
    if (how_.dry_run) result_.report.json.set("dry_run", true);
    if (job_.kind != FileJob::Kind::kArrays) return copy();
    result_.has_arrays = true;
    task_.codec();  // a device that is absent ends the batch at once
    std::error_code ignored;
    const bool exists = fs::is_regular_file(job_.output, ignored);
    const bool skips = exists && how_.if_present == IfPresent::kSkip;
    if (skips) require_whole();
    if (skips && !how_.removes) return skip("exists");
    delivery_.emplace(job_.input, job_.output, /*is_sealed=*/compressing(), how_);
    open_input();
    const std::vector<std::string> taken_in = files_taken_in(*input_, conversion_.patterns);
    delivery_->metadata().take_in(taken_in);
    const Stamp stamp = delivery_->take_stamp(conversion_.stamp(*input_, job_, taken_in));
    if (skips) {
      const auto found = claimed_stamp(File(job_.output));
      if (!found || !Likeness(*found, stamp).settings) {
        throw Failure("is kept, since {} was not made with these settings; redo it with --update",
                      job_.output);
      }
      delivery_->prove_existing(prover());
      return skip("exists");
    }
    const bool updates = exists && how_.if_present == IfPresent::kUpdate;
    if (updates && delivery_->is_up_to_date(prover(), job_.format == Format::kHdf5))
      return skip("is up to date");
    how_.dry_run ? estimate() : write();
  }

 private:
  [[nodiscard]] bool compressing() const { return conversion_.direction == Direction::kCompress; }

  void skip(const char* state) {
    result_.skipped = true;
    if (delivery_) result_.proof = delivery_->proof();
    result_.report.lines = {
        fmt::format("{}: skipped, since {} {}", job_.input, job_.output, state)};
  }

  void make_folders() const {
    if (!job_.folder_depth || how_.dry_run) return;
    mirror_folders(folder_of(job_.input), folder_of(job_.output), *job_.folder_depth, how_);
  }

  // With a proof, this fails it.
  void warn_of(const std::string& fault) const {
    if (!fault.empty() && !how_.verify) task_.observer.warn("its output " + fault);
  }

  void copy() {
    make_folders();
    const bool is_link = job_.kind == FileJob::Kind::kLink;
    const Copied copied = (is_link ? mirror_link : mirror_file)(job_.input, job_.output, how_);
    result_.proof = copied.proof;
    result_.report.json.set("action", is_link ? "linked" : "copied");
    if (copied.skipped)
      return skip(how_.if_present == IfPresent::kSkip ? "exists" : "is up to date");
    result_.input_bytes = result_.output_bytes = copied.size_bytes;
    result_.report.json.set("input_bytes", copied.size_bytes)
        .set("output_bytes", copied.size_bytes);
    warn_of(copied.fault);
    result_.report.lines = {fmt::format("{} -> {}: {}, {}copied", job_.input, job_.output,
                                        is_link ? "a link" : size_text(copied.size_bytes),
                                        how_.dry_run ? "would be " : "")};
  }

  void require_whole() const {
    try {
      app::require_whole(job_.output, job_.format, compressing());
    } catch (const Error& error) {
      throw Failure("{}; redo it with --update", error.what());
    }
  }

  void open_input() {
    InputOptions options = conversion_.input;
    options.crashes = job_.crashes;
    options.memory_bytes = handling_.resources.memory_bytes;
    input_ = cubelet::open_input(job_.input, options);
    note_matches(*input_, conversion_, result_);
    check_links();
    // A dry run codes samples only.
    if (how_.dry_run) {
      task_.share = task_.budget.admit(*input_);
    } else {
      task_.admit(*input_);
    }
  }

  void check_links() const {
    std::vector<std::string> linked;
    for (const FileLink& link : input_->linked_files()) {
      std::ranges::move(link.targets_from(job_.input), std::back_inserter(linked));
    }
    const auto is_output = [&](const std::string& path) { return same_file(path, job_.output); };
    // A file may refer to itself, by the name that decompress gives back to it.
    const fs::path name = fs::path(job_.output).filename();
    const bool own_name =
        !compressing() && (name == fs::path(job_.input).filename() ||
                           name == fs::path(decompressed_name(job_.input)).filename());
    if (!own_name && std::ranges::any_of(linked, is_output)) {
      throw Failure("the output {} holds data that it refers to; choose another name", job_.output);
    }
    if (!job_.renamed) return;
    const auto renamed = std::ranges::find_if(linked, [&](const std::string& path) {
      return contents_of(path) == Format::kHdf5 && decompressed_name(path).empty() == compressing();
    });
    if (renamed == linked.end()) return;
    task_.observer.warn(
        fmt::format("it would not find a file that it links to under its default new name: {}; use "
                    "-o DIR/, which keeps the names",
                    *renamed));
  }

  [[nodiscard]] Delivery::Prover prover() const {
    if (!conversion_.writes_whole) return {};
    return [this](const std::string& output) {
      const CompareOptions options{.original_name = job_.input,
                                   .threads = handling_.resources.threads,
                                   .memory_bytes = handling_.resources.memory_bytes};
      return prove(*input_, output, /*is_sealed=*/compressing(), options, task_.codec(),
                   task_.share, task_.observer);
    };
  }

  void estimate() {
    delivery_->require_name();
    const Estimate expected = conversion_.estimate(*input_, task_);
    report_sizes(input_->file().size(), expected.output_bytes);
    result_.report.lines.push_back(
        fmt::format("{} -> {}: expected {}; nothing is written", job_.input, job_.output,
                    size_change(result_.input_bytes, result_.output_bytes)));
    report_outcome(expected.outcome, "compressed", result_);
  }

  void write() {
    const auto start = std::chrono::steady_clock::now();
    const FileState original = input_->state();
    make_folders();
    PendingFile& output = delivery_->begin();
    const FileOutcome outcome = conversion_.write(*input_, output, task_);
    delivery_->check(prover());
    input_->require_unchanged();
    const uint64_t output_bytes = output.file().size();
    const std::vector<std::string> losses = input_->salvage().losses();
    const bool is_sound =
        losses.empty() &&
        std::ranges::all_of(outcome.datasets, [](auto& dataset) { return dataset.damage.empty(); });
    input_.reset();    // libhdf5 may yet crash on it, and there must then be no output
    task_.share = {};  // what is left is a wait for the disk
    delivery_->finish(is_sound);
    warn_of(delivery_->fault());
    const double seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    report_sizes(original.size, output_bytes);
    result_.report.lines.push_back(
        fmt::format("{} -> {}: {} in {:.2f} s on {}", job_.input, job_.output,
                    size_change(original.size, output_bytes), seconds, device_text(outcome)));
    result_.report.json.set("seconds", seconds);
    result_.proof = delivery_->proof();
    result_.errors = losses;
    report_outcome(outcome, compressing() ? "compressed" : "decompressed", result_);
    if (!result_.errors.empty()) result_.errors.push_back("the rest is salvaged in " + job_.output);
  }

  void report_sizes(uint64_t input_bytes, uint64_t output_bytes) {
    result_.input_bytes = input_bytes;
    result_.output_bytes = output_bytes;
    const auto [whole, small] =
        compressing() ? std::pair(input_bytes, output_bytes) : std::pair(output_bytes, input_bytes);
    result_.report.json.set("input_bytes", input_bytes)
        .set("output_bytes", output_bytes)
        .set("ratio", static_cast<double>(whole) / static_cast<double>(small));
  }

  Task& task_;
  const FileJob& job_;
  FileResult& result_;
  const Conversion& conversion_;
  const Handling& handling_;
  OutputRules how_;
  std::optional<Delivery> delivery_;
  std::unique_ptr<const Container> input_;
};

}  // namespace

void note_matches(const Container& input, const Conversion& conversion, FileResult& result) {
  result.opened = true;
  for (size_t i = 0; i < conversion.entries.size(); ++i) {
    if (conversion.entries[i].matches_any(input.entries())) result.matched_entries.push_back(i);
  }
}

void convert_file(Task& task, const Conversion& conversion, const Handling& handling) {
  FileConversion(task, conversion, handling).run();
}

}  // namespace cubelet::app
