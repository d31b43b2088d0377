// The fields that every brick starts with, for the host and the device.
#pragma once

#include "codec/bit_io.hpp"
#include "codec/block_grid.hpp"
#include "codec/brick.hpp"

namespace cubelet {

// The numbers are part of the format.
enum class Body : uint8_t { kBlocks, kVerbatim, kShapeless, kTurbo, kPyramid };

CUBELET_HOST_DEVICE int version_of(Body body) { return body >= Body::kTurbo ? 3 : 2; }

inline constexpr uint64_t kMagic = 0x544c4243;  // "CBLT"
inline constexpr int kChecksumBytes = 8;
inline constexpr int kMaxEnvelopeBytes = 64;
inline constexpr uint64_t kMaxShapelessBytes = (uint64_t{1} << 32) - 1;  // HDF5's limit for a chunk

// Whether a brick of this shape is within the format's limits.
CUBELET_HOST_DEVICE bool is_valid_brick_shape(Shape shape, int frame_count = 1) {
  return shape.z > 0 && shape.y > 0 && shape.x > 0 && frame_count > 0 &&
         int64_t{shape.z} * shape.y <= kMaxBrickValues / shape.x / frame_count &&
         BlockGrid(shape).count() <= kMaxBrickBlocks / frame_count;
}

template <class Io>
CUBELET_HOST_DEVICE int code_length(Io& io, int64_t length) {
  const uint64_t value = code_varint(io, length);
  io.check(value <= kMaxBrickValues, "its shape is past the format's limits");
  return static_cast<int>(min<uint64_t>(value, kMaxBrickValues));
}

template <class Io>
CUBELET_HOST_DEVICE void code_description(Io& io, BrickHeader& header) {
  Chunk& chunk = header.chunk;
  code_bits(io, header.type, 8);
  code_bits(io, header.error_mode, 2);
  code_bits(io, chunk.big_endian, 1);
  const bool has_frames = code_flag(io, chunk.frame_count > 1);
  const bool known = io.bits(0, 4) == 0 && static_cast<int>(header.type) < kTypeCount &&
                     (!has_frames || header.format_version > 1);
  io.check(known, "its type is unknown");
  if (!known) return;
  Shape& whole = chunk.shape;
  whole = {code_length(io, whole.z), code_length(io, whole.y), code_length(io, whole.x)};
  const auto own = [&](int all, int length) { return all - code_length(io, all - length); };
  header.shape = {own(whole.z, header.shape.z), own(whole.y, header.shape.y),
                  own(whole.x, header.shape.x)};
  if (has_frames) {
    chunk.frame_count = code_length(io, chunk.frame_count);
    header.frame_count = own(chunk.frame_count, header.frame_count);
    chunk.frame_run = code_length(io, chunk.frame_run);
  }
  const bool valid = is_valid_brick_shape(whole, chunk.frame_count) &&
                     is_valid_brick_shape(header.shape, header.frame_count) &&
                     (chunk.frame_run == 0 || whole.count() % chunk.frame_run == 0);
  io.check(valid, "its shape is past the format's limits");
  header.size_bytes = valid ? whole.count() * chunk.frame_count * size_of(header.type) : 0;
  code_bits(io, chunk.pad_bits, 8 * size_of(header.type));
  if (header.error_mode == ErrorMode::kLossless) return;
  header.bound = bit_cast<double>(io.bits(bit_cast<uint64_t>(header.bound), 64));
  io.check(header.bound >= 0 && header.bound < INFINITY, "its bound is not a number");
}

// It stops after the version if that is a later one.
template <class Io>
CUBELET_HOST_DEVICE void code_envelope(Io& io, BrickHeader& header, Body& body) {
  io.check(io.bits(kMagic, 32) == kMagic, "it does not start with cubelet's mark");
  code_bits(io, header.format_version, 8);
  if (header.format_version > kFormatVersion) return;
  code_bits(io, body, 8);
  const Body last = header.format_version < 3 ? Body::kShapeless : Body::kPyramid;
  io.check(header.format_version > 0 && body <= last, "its kind is unknown");
  header.is_turbo = body == Body::kTurbo;
  header.shapeless = body == Body::kShapeless;
  if (!header.shapeless) return code_description(io, header);
  header.size_bytes = code_varint(io, header.size_bytes);
  io.check(header.size_bytes <= kMaxShapelessBytes, "its size is past the format's limits");
}

}  // namespace cubelet
