// Decompressing one file.
#pragma once

#include "app/jobs/budget.hpp"
#include "app/jobs/outcome.hpp"
#include "app/jobs/pattern.hpp"
#include "app/jobs/region.hpp"
#include "formats/io/pending_file.hpp"

namespace cubelet::app {

struct DecompressOptions {
  std::vector<Pattern> patterns;  // none means every compressed dataset
  std::optional<Region> region;
  Format format = Format::kHdf5;  // of the output
  bool restore_filters = true;
  bool record_loss = true;    // in an attribute of each dataset that lost anything
  std::vector<Real> fills{};  // more values that a coarse view leaves out of its means
};

// Leaves it to the caller to commit the output. If the input was opened for salvage, bad bricks are
// listed in the outcome, and read as missing.
FileOutcome decompress_file(const Container& input, PendingFile& output,
                            const DecompressOptions& options, const Codec& codec,
                            Budget::Share& share, const Observer& observer);

}  // namespace cubelet::app
