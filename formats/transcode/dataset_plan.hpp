// Which datasets of a file to compress, and to what bound.
#pragma once

#include "formats/array/chunk_choice.hpp"
#include "formats/hdf5/conventions.hpp"
#include "formats/transcode/compress_file.hpp"

namespace cubelet::formats {

inline constexpr uint64_t kRecordBytes = 400;  // cubelet's attribute and filter, in a header
inline constexpr uint64_t kIndexBytes = 2600;  // the smallest index of chunks that libhdf5 writes
inline constexpr const char* kWouldNotShrink = "it would not shrink";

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

// The rest are for a plan to compress. With this one, 0 stands for lossless.
Plan with_abs_bound(Plan plan, double bound);
ChunkWishes wishes_of(const Plan& plan, const Dims& brick);
// For a fold in which each plane of a brick has one index along `axis`.
LevelOf level_finder(Fold fold, size_t axis);
// Unwritten chunks come back exactly, so that they can be told from the rest.
std::vector<uint64_t> fills_with_blank(const Input& input, const Plan& plan,
                                       const ArrayReader& values);
// If its bricks take more, the dataset is copied.
uint64_t most_brick_bytes(const Input& input, const Plan& plan);

// Has a dataset for each plan, in order, and says of all others why they are passed over.
Outcome outcome_before(const Input& input, const CompressOptions& options,
                       const std::vector<Plan>& plans);

// Of a file in which nothing is compressed.
void warn_of_file(const Outcome& outcome, const Observer& observer);

}  // namespace cubelet::formats
