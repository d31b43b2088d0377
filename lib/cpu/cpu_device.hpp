// The CPU back end.
#pragma once

#include "codec/coder.hpp"

namespace cubelet::cpu {

std::unique_ptr<Device> open_device();

// Any brick, shapeless ones too, as its whole chunk: padded, and in the file's byte order.
// Safe from many threads. Throws Error.
Bytes decode_chunk(ByteSpan brick);

}  // namespace cubelet::cpu
