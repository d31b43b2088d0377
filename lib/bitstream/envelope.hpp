// A brick's header and checksum.
#pragma once

#include "bitstream/brick.hpp"

namespace cubelet {

// The numbers are part of the format.
enum class Body : uint8_t { kBlocks, kVerbatim, kShapeless };

Bytes begin_brick(const BrickHeader& header, Body body);
void seal_brick(Bytes& brick);

struct OpenBrick {
  BrickHeader header;
  Body body = Body::kBlocks;
  ByteReader rest;  // the body, without the checksum
};

OpenBrick open_brick(ByteSpan brick);

// Whether a brick of this shape is within the format's limits.
bool is_valid_brick_shape(Shape shape);

}  // namespace cubelet
