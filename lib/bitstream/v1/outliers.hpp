// The sections that hold corrections and exact values.
#pragma once

#include "bitstream/sections.hpp"

namespace cubelet {

class OutlierWriter {
 public:
  // `pieces` is the arena that the block's extents refer to.
  void add(Shape shape, const BlockCode& block, const std::byte* pieces, int value_size);

  void finish(Bytes& out, SectionWriter& sections);

 private:
  void add_corrections(Shape shape, std::span<const Correction> corrections);
  void add_high_parts(std::span<const uint16_t> gaps, int shift);
  void add_low_parts(std::span<const uint16_t> fields, int width);
  void add_large_steps(std::span<const Correction> corrections);

  std::vector<uint16_t> scratch_;
  Arena gaps_, bits_;
  uint64_t bit_count_ = 0;
  Bytes large_, places_, values_;
  uint64_t small_run_ = 0;  // corrections of one step since the last larger one
};

class OutlierReader {
 public:
  // Holds the sections in `scratch`, which must then be left alone.
  OutlierReader(ByteReader& in, int64_t value_count, SectionReader& sections, Arena& scratch);

  // The block's two extents come with their sizes. Their lists are appended to `pieces`.
  void take(Shape shape, BlockCode& block, Arena& pieces, int value_size);
  [[nodiscard]] bool at_end() const;

 private:
  void take_corrections(Shape shape, std::span<Correction> corrections);
  int large_size();
  void start_run();

  ByteReader gaps_, large_, places_, values_;
  ByteSpan bits_;
  uint64_t bit_index_ = 0;
  uint64_t small_run_ = 0;  // corrections of one step before the next larger one
};

}  // namespace cubelet
