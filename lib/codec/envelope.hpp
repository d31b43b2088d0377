// A brick's header and checksum, on the host.
#pragma once

#include <optional>

#include "codec/coder.hpp"
#include "codec/envelope_layout.hpp"

namespace cubelet {

ErrorMode error_mode_of(const EncodeSettings& settings);
// Throws Error (kInvalidArgument).
BrickHeader header_of(const EncodeJob& job, const EncodeSettings& settings);

// No turbo brick is larger. It has one scale, or one for each plane.
constexpr uint64_t max_turbo_bytes(uint64_t raw_bytes, uint64_t block_count, uint64_t scale_count) {
  return max_brick_bytes(raw_bytes) + 12 * block_count + 24 * scale_count;
}

Bytes begin_brick(BrickHeader header, Body body);
uint64_t checksum_of(ByteSpan bytes);
// XXH3's default secret, of kSecretBytes.
void write_checksum_secret(uint8_t* secret);
void seal_brick(Bytes& brick);

// Nothing is checked.
inline bool claims_to_be_turbo(ByteSpan brick) {
  return brick.size() > 5 && brick[5] == static_cast<std::byte>(Body::kTurbo);
}

struct OpenBrick {
  BrickHeader header;
  Body body = Body::kBlocks;
  ByteReader rest;  // the body, without the checksum
};

OpenBrick open_brick(ByteSpan brick);
// Without the checksum, for a brick that goes on to a coder. Nothing if it cannot be read.
std::optional<BrickHeader> peek_brick_header(ByteSpan brick);

}  // namespace cubelet
