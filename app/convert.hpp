// What compress and decompress do alike: from an input to a committed output and its report.
#pragma once

#include "app/batch.hpp"
#include "formats/io/pending_file.hpp"
#include "formats/transcode/outcome.hpp"

namespace cubelet::app {

struct Conversion {
  Direction direction;
  formats::InputOptions input;
  std::function<formats::Outcome(const formats::Input&, formats::PendingFile&, const Codec&,
                                 const formats::Observer&)>
      write;
};

// Returns the exit status.
int convert_files(const Arguments& arguments, const Conversion& conversion);

}  // namespace cubelet::app
