// One volume as one run of bytes: an index, then the bricks. docs/api.md gives the fields.
#pragma once

#include "pipeline/job.hpp"
#include "pipeline/layout.hpp"

namespace cubelet::pipeline {

uint64_t index_size_bytes(const Layout& layout);

class ContainerWriter {
 public:
  ContainerWriter(const Layout& layout, ResultBytes memory);

  // One call at a time, in any order. Bricks that come in C order are copied at once while there
  // is room, which overlaps with coding; `finish` copies the rest on many threads.
  void add(const Box& box, Bytes&& brick);
  ResultBytes finish(Job& job);

 private:
  void fit(uint64_t size_bytes);
  void place(uint64_t ordinal);

  const Layout& layout_;
  ResultBytes bytes_;
  std::vector<Bytes> waiting_;
  std::vector<uint64_t> offsets_;  // of each brick that has its place, and of their end
};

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

}  // namespace cubelet::pipeline
