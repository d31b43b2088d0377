// The sections that hold corrections and exact values.
#pragma once

#include "stream/sections.hpp"

namespace cubelet {

class FixWriter {
 public:
  // `pieces` is the arena that the block's extents refer to.
  void add(Shape shape, const BlockCode& block, const std::byte* pieces, int value_size);
  void finish(Bytes& out, SectionWriter& sections);

 private:
  Bytes gaps_, bits_, large_, places_, values_;
  BitWriter bit_writer_{bits_};
  uint64_t small_run_ = 0;  // corrections of one step since the last larger one
};

class FixReader {
 public:
  // Holds the sections in `scratch`, which must then be left alone.
  FixReader(ByteReader& in, int64_t value_count, SectionReader& sections, Arena& scratch);

  // The block's two extents come with their sizes. Their lists are appended to `pieces`.
  void take(Shape shape, BlockCode& block, Arena& pieces, int value_size);
  [[nodiscard]] bool at_end() const;

 private:
  int next_size();
  void start_run();

  ByteReader gaps_, large_, places_, values_;
  BitReader bits_{{}};
  uint64_t small_run_ = 0;  // corrections of one step before the next larger one
};

}  // namespace cubelet
