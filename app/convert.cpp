#include "app/convert.hpp"

#include <algorithm>
#include <filesystem>

#include "app/options.hpp"
#include "app/text.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::app {
namespace {

namespace fs = std::filesystem;

class Converter {
 public:
  Converter(const Arguments& arguments, const Conversion& conversion)
      : arguments_(arguments),
        conversion_(conversion),
        list_(list_jobs(arguments, conversion.direction)) {}

  int run() {
    return run_batch(arguments_, list_, [&](Task& task) { convert(task); });
  }

 private:
  [[nodiscard]] bool compressing() const { return conversion_.direction == Direction::kCompress; }

  void check_links(const Job& job, const formats::Input& input,
                   const formats::Observer& observer) const {
    std::vector<std::string> linked;
    for (const formats::FileLink& link : input.linked_files()) linked.push_back(link.path);
    const auto is_output = [&](const std::string& path) {
      return formats::same_file(path, job.output);
    };
    // A file may refer to itself, by the name that decompress gives back to it.
    const fs::path name = fs::path(job.output).filename();
    const bool own_name =
        !compressing() && (name == fs::path(job.input).filename() ||
                           name == fs::path(decompressed_name(job.input)).filename());
    if (!own_name && std::ranges::any_of(linked, is_output)) {
      throw formats::Failure("the output {} holds data that it refers to; choose another name",
                             job.output);
    }
    if (!job.renamed) return;
    const auto renamed = std::ranges::find_if(linked, [&](const std::string& path) {
      return contents_of(path) == formats::Format::kHdf5 &&
             decompressed_name(path).empty() == compressing();
    });
    if (renamed == linked.end()) return;
    observer.warn(
        fmt::format("it links to {}, and would not find that file under its default new name; use "
                    "-o DIR/, which keeps the names",
                    *renamed));
  }

  void convert(Task& task) const {
    const Job& job = task.job;
    const formats::Observer& observer = task.observer;
    FileResult& result = task.result;
    const Codec& codec = task.codec();
    std::error_code ignored;
    if (arguments_.has("skip-existing") && !job.owns_output &&
        fs::is_regular_file(job.output, ignored)) {
      result.skipped = true;
      result.report.lines = {fmt::format("{}: skipped, since {} exists", job.input, job.output)};
      return;
    }
    formats::InputOptions options = conversion_.input;
    options.crashes = job.crashes;
    options.memory_bytes = resources_of(arguments_).memory_bytes;
    auto input = std::make_unique<const formats::Input>(job.input, options);
    check_links(job, *input, observer);
    Budget::Share share = task.budget.admit(*input);
    const auto start = std::chrono::steady_clock::now();
    if (job.makes_folder) formats::make_folders_for(job.output);
    formats::PendingFile output(job.output, arguments_.has("force") || job.owns_output,
                                input->file().permissions());
    const formats::Outcome outcome = conversion_.write(*input, output, codec, observer);
    input->require_unchanged();
    const uint64_t input_bytes = input->file().size();
    const uint64_t output_bytes = output.file().size();
    const std::vector<std::string> losses = input->salvage().losses();
    input.reset();  // libhdf5 may yet crash on it, and there must then be no output
    share.reset();  // what is left is a wait for the disk
    task.claim_output();
    output.commit();

    const double seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    result.input_bytes = input_bytes;
    result.output_bytes = output_bytes;
    result.report.lines.push_back(
        fmt::format("{} -> {}: {} in {:.2f} s on {}", job.input, job.output,
                    size_change(result.input_bytes, output_bytes), seconds, device_text(outcome)));
    const auto [whole, small] = compressing() ? std::pair(result.input_bytes, output_bytes)
                                              : std::pair(output_bytes, result.input_bytes);
    result.report.json.set("input_bytes", result.input_bytes)
        .set("output_bytes", output_bytes)
        .set("ratio", static_cast<double>(whole) / static_cast<double>(small))
        .set("seconds", seconds);
    result.errors = losses;
    report_outcome(outcome, compressing() ? "compressed" : "decompressed", result);
    if (!result.errors.empty()) result.errors.push_back("the rest is salvaged in " + job.output);
  }

  const Arguments& arguments_;
  const Conversion& conversion_;
  JobList list_;
};

}  // namespace

int convert_files(const Arguments& arguments, const Conversion& conversion) {
  return Converter(arguments, conversion).run();
}

}  // namespace cubelet::app
