// Results go to standard output; messages and progress go to standard error.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "app/cli/arguments.hpp"
#include "base/observer.hpp"
#include "formats/io/json.hpp"

namespace cubelet::app {

// Writes control characters, and bytes that are not UTF-8, as \xNN.
std::string printable(std::string_view text);

// Quoted, if need be, so that a shell reads it as this one word, and `printable` leaves it alone.
std::string shell_word(const std::string& text);

// "cubelet: MESSAGE" on standard error.
void print_message(std::string_view message);

// One result in both of its forms.
struct Report {
  std::vector<std::string> lines;
  Json json;
};

class Console {
 public:
  explicit Console(const Arguments& arguments);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { clear_bar(); }

  // Prints the lines, the JSON or nothing, as --json and --quiet say.
  void show(const Report& report);
  // Shown even with --quiet.
  void complain(const std::string& message);
  // A line of text that --quiet drops, and that --json moves to standard error.
  void remark(const std::string& line);

  // Draws a bar, if there is a terminal.
  void show_progress(const std::string& path, double fraction);

 private:
  using Clock = std::chrono::steady_clock;

  void clear_bar();

  bool quiet_;
  bool json_;
  bool draws_bar_;
  bool bar_visible_ = false;
  Clock::time_point last_drawn_;
};

}  // namespace cubelet::app
