// What compressing a file would come to, from samples and without writing anything.
#pragma once

#include "formats/transcode/compress_file.hpp"

namespace cubelet::formats {

struct Estimate {
  Outcome outcome;
  uint64_t output_bytes = 0;
};

Estimate estimate_file(const Input& input, const CompressOptions& options, const Codec& codec,
                       const Observer& observer);

}  // namespace cubelet::formats
