#include "app/cli/summary.hpp"

#include "app/cli/text.hpp"

namespace cubelet::app {
namespace {

bool is_of_dataset(const std::string& warning) { return warning.starts_with("dataset "); }

// What is said of a whole file is routine. What is said of a dataset's values may call for another
// bound, so more of those files are named.
uint64_t files_to_name(const std::string& warning) { return is_of_dataset(warning) ? 10 : 1; }

// The words that stay the same from file to file.
std::string kind_of(std::string warning) {
  if (!is_of_dataset(warning)) warning = warning.substr(0, warning.find(':'));
  std::erase_if(warning, [](char letter) { return letter >= '0' && letter <= '9'; });
  return warning;
}

}  // namespace

bool Summary::is_news(const std::string& input, const std::string& warning) {
  Repeats& repeats = repeats_.try_emplace(kind_of(warning), Repeats{warning, {}}).first->second;
  if (repeats.last_input != input) ++repeats.file_count;
  repeats.last_input = input;
  return repeats.file_count <= files_to_name(warning);
}

void Summary::add(const std::string& input, const FileResult& result) {
  if (!result.errors.empty()) {
    failures_.push_back(fmt::format("failed: {}: {}", input, result.errors.front()));
  } else {
    ++(result.skipped ? skipped_count_ : done_count_);
  }
  removed_count_ += result.removed ? 1 : 0;
  input_bytes_ += result.input_bytes;
  output_bytes_ += result.output_bytes;
  lower_rank_bytes_ += result.lower_rank_bytes;
}

std::vector<std::string> Summary::unsaid_warnings() const {
  std::vector<std::string> warnings;
  for (const auto& [kind, repeats] : repeats_) {
    const std::string& text = repeats.first_text;
    if (repeats.file_count <= files_to_name(text)) continue;
    warnings.push_back(fmt::format("{} had a warning like this, which --json gives for each: {}",
                                   counted(repeats.file_count, "file"),
                                   is_of_dataset(text) ? text : text.substr(0, text.find(':'))));
  }
  return warnings;
}

std::vector<std::string> Summary::lines(uint64_t passed_over, bool dry_run) const {
  std::string text =
      fmt::format("{}: {} {}, {} skipped, {} failed",
                  counted(done_count_ + skipped_count_ + failures_.size(), "file"), done_count_,
                  dry_run ? "to do" : "done", skipped_count_, failures_.size());
  if (output_bytes_ > 0) {
    text += (dry_run ? "; expected " : "; ") + size_change(input_bytes_, output_bytes_);
  }
  if (output_bytes_ > 0 && lower_rank_bytes_ > 0) {
    text += fmt::format("; {} of values left out for a rank below 3, which -d '*' takes",
                        size_text(lower_rank_bytes_));
  }
  if (removed_count_ > 0) text += fmt::format("; {} removed", counted(removed_count_, "input"));
  if (passed_over > 0) text += fmt::format("; {} left out", counted(passed_over, "other file"));
  if (dry_run) text += "; nothing was written";
  std::vector<std::string> lines = failures_;
  lines.push_back(text);
  return lines;
}

}  // namespace cubelet::app
