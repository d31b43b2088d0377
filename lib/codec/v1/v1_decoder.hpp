// Decodes the "body of blocks" of format version 1, as docs/format-v1.md describes it.
#pragma once

#include <array>

#include "codec/brick.hpp"

namespace cubelet::v1 {

// `body` ends before the checksum. The target has the header's type and shape. Throws Error
// (kDamaged), and may by then have written a part of the target.
void decode_blocks(const BrickHeader& header, ByteReader body, const View& host_target);

// Constant, wavelet, basis, interpolate, difference; and 0 for verbatim.
std::array<uint64_t, 6> count_blocks_by_mode(const BrickHeader& header, ByteReader body);

}  // namespace cubelet::v1
