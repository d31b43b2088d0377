// What a brick says of itself, and the bricks that need no block coder.
#pragma once

#include <array>

#include "base/bytes.hpp"
#include "base/geometry.hpp"
#include "codec/blocks/block.hpp"
#include "codec/blocks/value_map.hpp"

namespace cubelet {

// The latest. A brick is stamped with the lowest version that has its kind of body.
inline constexpr int kFormatVersion = 3;
// The whole HDF5 chunk, of which a brick at the edge of a volume holds only the first corner.
struct Chunk {
  Shape shape;
  uint64_t pad_bits = 0;  // the value of the rest
  bool big_endian = false;
  int frame_count = 1;  // time steps or components
  // In the chunk's own order, frames take turns in runs of this many values: 1 for a trailing axis;
  // 0 stands for whole frames.
  int64_t frame_run = 0;
};

struct BrickHeader {
  // A shapeless brick holds a whole chunk, in the file's byte order, and only `size_bytes` is
  // known.
  bool shapeless = false;
  uint64_t size_bytes = 0;  // of the decoded chunk
  Type type = Type::kU8;
  Shape shape;
  Chunk chunk;
  ErrorMode error_mode = ErrorMode::kLossless;
  double bound = 0;
  int format_version = 0;
  int frame_count = 1;  // of the brick; at most the chunk's
  bool is_turbo = false;
};

// No brick but a turbo brick is larger, for values of this size.
constexpr uint64_t max_brick_bytes(uint64_t raw_bytes) { return raw_bytes + 128; }

// It checks the checksum first, and throws Error (kDamaged, kNewerFormat).
BrickHeader read_brick_header(ByteSpan brick);

// Stores any bytes exactly. `value_size` only guides the shuffle, and need not divide the size.
Bytes store_shapeless(ByteSpan bytes, int value_size);

}  // namespace cubelet
