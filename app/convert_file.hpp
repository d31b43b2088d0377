// One job of compress or decompress: from an input to a committed output and its report.
#pragma once

#include "app/task.hpp"
#include "formats/archive/mirror.hpp"
#include "formats/io/pending_file.hpp"
#include "formats/transcode/estimate.hpp"

namespace cubelet::app {

// What differs between the two commands.
struct Conversion {
  Direction direction;
  formats::InputOptions input;
  std::function<formats::Outcome(const formats::Input&, formats::PendingFile&, Task&)> write;
  // Of the input and the settings.
  std::function<formats::Stamp(const formats::Input&, const Job&)> stamp;
  // What `write` would come to.
  std::function<formats::Estimate(const formats::Input&, const Task&)> estimate{};
  bool writes_whole = true;  // and not a part, which no comparison could vouch for
  // A policy's, and where each is written.
  std::vector<formats::Pattern> entries{};
  std::vector<std::string> places{};
};

// What the options say to do with every output.
struct Handling {
  formats::OutputRules output{};
  Resources resources;
};

// Says in the result which of a policy's entries match any of the input's datasets.
void note_matches(const formats::Input& input, const Conversion& conversion, FileResult& result);

void convert_file(Task& task, const Conversion& conversion, const Handling& handling);

}  // namespace cubelet::app
