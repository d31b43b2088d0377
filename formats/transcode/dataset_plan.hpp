// Which datasets of a file to compress, and to what bound.
#pragma once

#include "formats/transcode/compress_file.hpp"

namespace cubelet::formats {

struct Plan {
  const Entry* entry = nullptr;
  bool compress = false;
  bool even_if_larger = false;
  std::string note;         // why it is copied, or why its bound is not the one asked for
  Bound bound;              // as it is recorded
  double stored_value = 0;  // the bound's value in the units of the stored numbers
  std::vector<uint64_t> fills;
};

// One for each dataset that the options pick, or that is already compressed.
std::vector<Plan> plan_file(const Input& input, const CompressOptions& options,
                            const Observer& observer);

}  // namespace cubelet::formats
