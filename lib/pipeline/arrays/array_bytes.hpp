// One array as one run of bytes: an index, then the bricks. docs/api.md gives the fields.
#pragma once

#include "pipeline/arrays/array_layout.hpp"
#include "pipeline/job.hpp"

namespace cubelet::pipeline {

// Of all that comes before the bricks.
uint64_t index_size_bytes(const ArrayLayout& layout);
uint64_t max_array_bytes(const Layout& layout);
Bytes make_index(const ArrayLayout& layout, std::span<const uint64_t> brick_sizes);

// Leaves the result with room for `size_bytes`, and not far more.
void fit_result(ResultBytes& result, uint64_t size_bytes);

// Gathers bricks that are in host memory.
class ArrayBytesWriter {
 public:
  ArrayBytesWriter(const ArrayLayout& layout, ResultBytes memory);

  // One call at a time, in any order. Bricks that come in C order are copied at once while there
  // is room, which overlaps with coding; `finish` copies the rest on many threads.
  void add(const Dims& corner, Bytes&& brick);
  ResultBytes finish(Job& job);
  void begin_again() { offsets_ = {index_size_bytes(layout_)}; }

 private:
  void place(uint64_t ordinal);

  const ArrayLayout& layout_;
  Grid grid_;
  ResultBytes bytes_;
  std::vector<Bytes> waiting_;
  std::vector<uint64_t> sizes_;
  std::vector<uint64_t> offsets_;  // of each brick that has its place, and of their end
};

class ArrayBytes {
 public:
  // Checks the index, but not the bricks. Bytes in a GPU's memory need one of its coders. Throws
  // Error (kDamaged, kNewerFormat).
  explicit ArrayBytes(ByteSpan bytes, Coder* gpu = nullptr);

  [[nodiscard]] const ArrayLayout& layout() const { return layout_; }
  [[nodiscard]] ByteSpan bytes() const { return bytes_; }
  // In C order of their corners.
  [[nodiscard]] ByteSpan brick(uint64_t ordinal) const {
    return bytes_.subspan(offsets_[ordinal], offsets_[ordinal + 1] - offsets_[ordinal]);
  }

 private:
  ByteSpan bytes_;
  ArrayLayout layout_;
  std::vector<uint64_t> offsets_;  // of each brick, and of the end
};

}  // namespace cubelet::pipeline
