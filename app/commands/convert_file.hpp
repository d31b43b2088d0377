// One job of compress or decompress: from an input to a committed output and its report.
#pragma once

#include "app/archive/mirror.hpp"
#include "app/jobs/advice/estimate.hpp"
#include "app/supervisor/task.hpp"
#include "formats/io/pending_file.hpp"

namespace cubelet::app {

// What differs between the two commands.
struct Conversion {
  Direction direction;
  InputOptions input;
  std::function<FileOutcome(const Container&, PendingFile&, Task&)> write;
  // Of the input and the settings.
  std::function<Stamp(const Container&, const FileJob&, const std::vector<std::string>& taken_in)>
      stamp;
  std::vector<Pattern> patterns;
  // What `write` would come to.
  std::function<Estimate(const Container&, const Task&)> estimate{};
  bool writes_whole = true;  // and not a part, which no comparison could vouch for
  // A policy's, and where each is written.
  std::vector<Pattern> entries{};
  std::vector<std::string> places{};
};

// What the options say to do with every output.
struct Handling {
  OutputRules output{};
  Resources resources;
};

// Says in the result which of a policy's entries match any of the input's datasets.
void note_matches(const Container& input, const Conversion& conversion, FileResult& result);

void convert_file(Task& task, const Conversion& conversion, const Handling& handling);

}  // namespace cubelet::app
