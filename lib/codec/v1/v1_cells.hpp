// The sections that hold the classes of cells, and their packed codes.
#pragma once

#include "codec/v1/v1_outline.hpp"
#include "codec/v1/v1_section.hpp"

namespace cubelet::v1 {

void read_class_lists(ByteReader& body, Outline& outline, SectionReader& sections);

struct CellSections {
  CellSections(ByteReader& body, std::span<const V1Block> blocks, SectionReader& sections);

  // Fills the block's rows of a tile with the codes of the next block.
  template <class Word>
  void unpack(const V1Block& block, Word* codes);
  [[nodiscard]] bool at_end() const;

  std::array<V1Section, 7> symbols;
  V1Section signs, low_bits, escapes;
};

}  // namespace cubelet::v1
