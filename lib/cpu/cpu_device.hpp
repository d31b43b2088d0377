// The CPU back end.
#pragma once

#include "codec/coder.hpp"
#include "cpu/scratch_store.hpp"

namespace cubelet::cpu {

std::unique_ptr<Device> open_device(
    std::shared_ptr<ScratchStore> store = std::make_shared<ScratchStore>());

// Any brick, shapeless ones too, as its whole chunk: padded, and in the file's byte order.
// Safe from many threads. Throws Error.
Bytes decode_chunk(ByteSpan brick);

}  // namespace cubelet::cpu
