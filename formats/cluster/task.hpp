// What the writer of a file asks of a worker on a cluster, and what it gets back.
#pragma once

#include "formats/array/flat.hpp"
#include "formats/array/fold.hpp"
#include "formats/io/file_state.hpp"
#include "pipeline/crew.hpp"

namespace cubelet::formats::cluster {

// A dataset, as a process on another machine can find it.
struct Origin {
  std::string path;  // absolute
  uint64_t size_bytes = 0;
  FileState::Time modified{};
  std::optional<FlatLayout> raw;
  uint64_t memory_bytes = 0;
  std::string dataset;
};

// The `parse` functions throw Error (kBadInput), as they do for what another build has written.
struct Task {
  Origin origin;
  BrickChunk chunk;
  BrickLayout layout;
  Bytes profile_terms;  // empty unless the values are to be profiled
  pipeline::Share share;

  [[nodiscard]] Bytes bytes() const;
  static Task parse(ByteSpan bytes);
};

struct Answer {
  pipeline::ShareResult result;
  Bytes findings;  // of the profile
  std::string device;
  std::string note;

  [[nodiscard]] Bytes bytes() const;
  static Answer parse(ByteSpan bytes);
};

}  // namespace cubelet::formats::cluster
