// What compressing a file would come to, from samples and without writing anything.
#pragma once

#include "app/jobs/compress_file.hpp"

namespace cubelet::app {

struct Estimate {
  FileOutcome outcome;
  uint64_t output_bytes = 0;
};

Estimate estimate_file(const Container& input, const CompressOptions& options, const Codec& codec,
                       const Observer& observer);

}  // namespace cubelet::app
