// What a batch comes to, and the warnings that it does not repeat.
#pragma once

#include <map>

#include "app/supervisor/task.hpp"

namespace cubelet::app {

class Summary {
 public:
  // False if the like of it has been said of enough files. It is then only counted.
  bool is_news(const std::string& input, const std::string& warning);
  void add(const std::string& input, const FileResult& result);

  [[nodiscard]] bool any_failed() const { return !failures_.empty(); }
  // One for each kind that was counted.
  [[nodiscard]] std::vector<std::string> unsaid_warnings() const;
  // The failures, and then the totals.
  [[nodiscard]] std::vector<std::string> lines(uint64_t passed_over, bool dry_run) const;

 private:
  struct Repeats {
    std::string first_text;
    std::string last_input;
    uint64_t file_count = 0;
  };

  std::map<std::string, Repeats> repeats_;  // by kind
  std::vector<std::string> failures_;
  uint64_t done_count_ = 0;
  uint64_t skipped_count_ = 0;
  uint64_t removed_count_ = 0;
  uint64_t input_bytes_ = 0;
  uint64_t output_bytes_ = 0;
  uint64_t lower_rank_bytes_ = 0;
};

}  // namespace cubelet::app
