#include "bitstream/envelope.hpp"

#include <xxhash.h>

#include "bitstream/block_grid.hpp"

namespace cubelet {
namespace {

constexpr uint64_t kMagic = 0x544c4243;  // "CBLT"
constexpr int kChecksumBytes = 8;
constexpr uint64_t kMaxShapelessBytes = (uint64_t{1} << 32) - 1;  // HDF5's limit for a chunk

constexpr int kErrorModeBits = 3;
constexpr int kBigEndianFlag = 4;

uint64_t checksum(ByteSpan bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

Shape read_shape(ByteReader& in) {
  const auto length = [&] {
    const uint64_t value = in.varint();
    require(value <= kMaxBrickValues, "its shape is past the format's limits");
    return static_cast<int>(value);
  };
  return {length(), length(), length()};
}

void read_description(ByteReader& in, BrickHeader& header) {
  const int type = in.byte();
  const int flags = in.byte();
  require(type < kTypeCount && flags <= (kErrorModeBits | kBigEndianFlag), "its type is unknown");
  header.type = static_cast<Type>(type);
  header.error_mode = static_cast<ErrorMode>(flags & kErrorModeBits);
  header.chunk.big_endian = (flags & kBigEndianFlag) != 0;
  const Shape chunk = header.chunk.shape = read_shape(in);
  const Shape short_by = read_shape(in);
  header.shape = {chunk.z - short_by.z, chunk.y - short_by.y, chunk.x - short_by.x};
  require(is_valid_brick_shape(chunk) && is_valid_brick_shape(header.shape),
          "its shape is past the format's limits");
  header.size_bytes = chunk.count() * size_of(header.type);
  header.chunk.pad_bits = in.fixed(size_of(header.type));
  if (header.error_mode != ErrorMode::kLossless) header.bound = bit_cast<double>(in.fixed(8));
  require(header.bound >= 0 && std::isfinite(header.bound), "its bound is not a number");
}

}  // namespace

bool is_valid_brick_shape(Shape shape) {
  return shape.z > 0 && shape.y > 0 && shape.x > 0 &&
         int64_t{shape.z} * shape.y <= kMaxBrickValues / shape.x &&
         BlockGrid(shape).count() <= kMaxBrickBlocks;
}

Bytes begin_brick(const BrickHeader& header, Body body) {
  Bytes out;
  put_fixed(out, kMagic, 4);
  put_byte(out, kFormatVersion);
  put_byte(out, static_cast<uint64_t>(body));
  if (body == Body::kShapeless) {
    if (header.size_bytes > kMaxShapelessBytes) {
      throw Error(Fault::kInvalidArgument, "a chunk of 4 GiB or more cannot be stored");
    }
    put_varint(out, header.size_bytes);
    return out;
  }
  put_byte(out, static_cast<uint64_t>(header.type));
  put_byte(out,
           static_cast<int>(header.error_mode) | (header.chunk.big_endian ? kBigEndianFlag : 0));
  for (int axis = 0; axis < 3; ++axis) put_varint(out, header.chunk.shape[axis]);
  for (int axis = 0; axis < 3; ++axis)
    put_varint(out, header.chunk.shape[axis] - header.shape[axis]);
  put_fixed(out, header.chunk.pad_bits, size_of(header.type));
  if (header.error_mode != ErrorMode::kLossless)
    put_fixed(out, bit_cast<uint64_t>(header.bound), 8);
  return out;
}

void seal_brick(Bytes& brick) { put_fixed(brick, checksum(brick), kChecksumBytes); }

OpenBrick open_brick(ByteSpan brick) {
  require(brick.size() > kChecksumBytes + 5, "it is too short");
  const ByteSpan content = brick.first(brick.size() - kChecksumBytes);
  ByteReader in(content);
  require(in.fixed(4) == kMagic, "it does not start with cubelet's mark");
  // Before the version, so that a flipped bit there is not taken for a later format.
  require(ByteReader(brick.last(kChecksumBytes)).fixed(kChecksumBytes) == checksum(content),
          "its checksum does not match");
  const int version = in.byte();
  if (version > kFormatVersion) {
    throw Error(Fault::kNewerFormat, "the brick is of format version " + std::to_string(version) +
                                         ", and this cubelet reads up to version " +
                                         std::to_string(kFormatVersion) + "; upgrade cubelet");
  }
  const int body = in.byte();
  require(version > 0 && body <= static_cast<int>(Body::kShapeless), "its kind is unknown");
  OpenBrick open;
  open.body = static_cast<Body>(body);
  open.header.shapeless = open.body == Body::kShapeless;
  if (open.header.shapeless) {
    open.header.size_bytes = in.varint();
    require(open.header.size_bytes <= kMaxShapelessBytes, "its size is past the format's limits");
  } else {
    read_description(in, open.header);
  }
  open.rest = in;
  return open;
}

BrickHeader read_brick_header(ByteSpan brick) { return open_brick(brick).header; }

}  // namespace cubelet
