// One volume as one run of bytes: an index, then the bricks. docs/api.md gives the fields.
#pragma once

#include <cstdlib>

#include "api/geometry.hpp"
#include "api/job.hpp"

namespace cubelet::api {

struct FreeBytes {
  void operator()(std::byte* bytes) const { std::free(bytes); }
};
using MallocBytes = std::unique_ptr<std::byte, FreeBytes>;

uint64_t index_size_bytes(const Layout& layout);

// `bricks` are in C order. They are released as they are copied.
MallocBytes write_container(Job& job, const Layout& layout, std::vector<Bytes> bricks);

class ContainerReader {
 public:
  // Checks the index, but not the bricks. Throws Error (kDamaged, kNewerFormat).
  explicit ContainerReader(ByteSpan bytes);

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] ByteSpan brick(const Box& box) const;

 private:
  ByteSpan bytes_;
  Layout layout_;
  std::vector<uint64_t> offsets_;  // of each brick, and of the end
};

}  // namespace cubelet::api
