// Which datasets of a file to compress, and to what bound.
#pragma once

#include "app/jobs/compress_file.hpp"

namespace cubelet::app {

inline constexpr uint64_t kRecordBytes = 400;  // cubelet's attribute and filter, in a header
inline constexpr uint64_t kIndexBytes = 2600;  // the smallest index of chunks that libhdf5 writes
inline constexpr const char* kWouldNotShrink = "it would not shrink";

struct Plan {
  const Entry* entry = nullptr;
  bool compress = false;
  bool is_portable = false;
  uint64_t most_brick_bytes = UINT64_MAX;  // if its bricks take more, it is copied
  uint64_t blank_bits = 0;                 // what a value reads as that was never written
  std::string note;  // why it is copied, or why its bound is not the one asked for
  Request request;

  [[nodiscard]] bool stays_exact() const { return compress && !note.empty(); }
};

// One for each dataset that the options pick, or that is already compressed.
std::vector<Plan> plan_file(const Container& input, const CompressOptions& options,
                            const Observer& observer);

// A dataset that is to be compressed, ready for the codec.
struct OpenDataset {
  // The input and the codec must outlive this.
  OpenDataset(const Container& input, const Plan& plan, const Codec& codec);

  std::unique_ptr<ArrayReader> reader;
  BrickChunk chunk;
  Request request;  // the plan's, with what unwritten chunks read as, and a loss that is confirmed
};

// Has a dataset for each plan, in order, and says of all others why they are passed over.
FileOutcome outcome_before(const Container& input, const CompressOptions& options,
                           const std::vector<Plan>& plans);

// Of a file in which nothing is compressed.
void warn_of_file(const FileOutcome& outcome, const Observer& observer);

}  // namespace cubelet::app
