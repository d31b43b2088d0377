// What the writer of a file asks of a worker on a cluster.
#pragma once

#include "formats/container.hpp"

namespace cubelet::app {

// A dataset, as a process on another machine can find it.
struct Origin {
  std::string path;  // absolute
  uint64_t size_bytes = 0;
  FileState::Time modified{};
  std::optional<FlatLayout> raw;
  uint64_t memory_bytes = 0;
  std::string dataset;

  static Origin of(const Container& input, const Entry& entry);
  static auto parts(auto& self) {
    return std::tie(self.path, self.size_bytes, self.modified, self.raw, self.memory_bytes,
                    self.dataset);
  }
};

struct ClusterTask {
  Origin origin;
  Bytes item;  // for Codec::do_work_item

  [[nodiscard]] Bytes bytes() const;
  // Throws Error (kBadInput), as it does for what another build has written.
  static ClusterTask parse(ByteSpan bytes);
};

}  // namespace cubelet::app
