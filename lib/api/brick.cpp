#include "api/brick.hpp"

#include "codec/envelope.hpp"
#include "cpu/cpu_device.hpp"

namespace cubelet {

Bytes decode_chunk(ByteSpan brick) { return cpu::decode_chunk(brick); }

// In every version, the header ends with the padding and then any bound.
Bytes with_padding(ByteSpan brick, uint64_t pad_bits) {
  const OpenBrick open = open_brick(brick);
  const ByteSpan body = open.rest.rest();
  const size_t size = size_of(open.header.type);
  const size_t bound_bytes = open.header.error_mode == ErrorMode::kLossless ? 0 : sizeof(double);
  Bytes padded(brick.data(), body.data() + body.size());
  std::memcpy(&padded[body.data() - brick.data() - bound_bytes - size], &pad_bits, size);
  seal_brick(padded);
  return padded;
}

}  // namespace cubelet
