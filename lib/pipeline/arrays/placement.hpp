// Bricks that go end to end into a caller's buffer, in host or device memory.
#pragma once

#include "codec/coder.hpp"

namespace cubelet::pipeline {

// Throws Error (kInvalidArgument) when the room runs out.
class Placement {
 public:
  explicit Placement(std::span<std::byte> room) : room_(room) {}

  // The results have the bricks' errors, and no bytes.
  std::vector<EncodedBrick> encode(Coder& coder, std::span<const EncodeJob> bricks,
                                   const EncodeSettings& settings);
  void append(Coder& coder, ByteSpan brick);
  void clear() { *this = Placement(room_); }

  [[nodiscard]] const std::vector<uint64_t>& brick_sizes() const { return brick_sizes_; }
  [[nodiscard]] uint64_t size_bytes() const { return size_bytes_; }

 private:
  std::span<std::byte> room_;
  std::vector<uint64_t> brick_sizes_;
  uint64_t size_bytes_ = 0;
};

inline constexpr const char* kBufferTooSmall = "the encoded bytes do not fit in the buffer";

}  // namespace cubelet::pipeline
