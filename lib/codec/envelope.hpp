// A brick's header and checksum, on the host.
#pragma once

#include <optional>

#include "codec/envelope_layout.hpp"

namespace cubelet {

Bytes begin_brick(BrickHeader header, Body body);
void seal_brick(Bytes& brick);

struct OpenBrick {
  BrickHeader header;
  Body body = Body::kBlocks;
  ByteReader rest;  // the body, without the checksum
};

OpenBrick open_brick(ByteSpan brick);
// Without the checksum, for a brick that goes on to a coder. Nothing if it cannot be read.
std::optional<BrickHeader> peek_brick_header(ByteSpan brick);

}  // namespace cubelet
