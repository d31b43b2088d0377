// The body of a brick that is made of blocks.
#pragma once

#include "bitstream/envelope.hpp"
#include "bitstream/sections.hpp"
#include "bitstream/v1/side_info.hpp"

namespace cubelet {

// All that the body holds, but for the bytes of the pieces.
struct BrickCode {
  ValueMap map;
  Rotations rotations;
  std::span<BlockCode> blocks;  // one for each block of the grid
};

class BodyWriter {
 public:
  void put(Bytes& out, const BlockGrid& grid, BrickCode& code, const std::byte* pieces);
  SectionWriter& sections() { return sections_; }

 private:
  SectionWriter sections_;
  Bytes scratch_;
};

class BodyReader {
 public:
  // `code.blocks` starts out default-constructed. Throws Error unless all of the body is sound.
  void get(OpenBrick& brick, BrickCode& code, Arena& pieces);
  SectionReader& sections() { return sections_; }

 private:
  SectionReader sections_;
  Arena scratch_;
};

}  // namespace cubelet
