// Which datasets of a file to compress, and to what bound.
#pragma once

#include "formats/hdf5/conventions.hpp"
#include "formats/transcode/compress_file.hpp"

namespace cubelet::formats {

struct Plan {
  const Entry* entry = nullptr;
  bool compress = false;
  bool even_if_larger = false;
  std::string note;       // why it is copied, or why its bound is not the one asked for
  std::string why_exact;  // the latter alone
  Bound bound;            // as it is recorded
  Settings settings;      // with the bound in the units of the stored numbers
  std::optional<size_t> per_axis;
  h5::Meaning meaning;
  // The bits of the stored value that unpacks to 0. The coder keeps it as it keeps a fill value.
  std::optional<uint64_t> packed_zero;
  Access access = Access::kBoxes;
};

// One for each dataset that the options pick, or that is already compressed.
std::vector<Plan> plan_file(const Input& input, const CompressOptions& options,
                            const Observer& observer);

}  // namespace cubelet::formats
