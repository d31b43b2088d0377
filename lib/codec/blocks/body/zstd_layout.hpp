// The zstd frames that streams are written in (RFC 8878): one segment, of blocks that hold Huffman
// literals and no sequences. The first block has the table. Each quarter of a block stands alone.
#pragma once

#include "codec/bit_io.hpp"

namespace cubelet {

inline constexpr uint32_t kZstdMagic = 0xfd2fb528;
inline constexpr int kChunkBytes = 16384;     // of content, in one zstd block
inline constexpr int kMostSingleBytes = 512;  // a chunk that is no larger is one quarter

template <class Io>
CUBELET_HOST_DEVICE uint32_t code_frame_header(Io& io, uint32_t content_bytes) {
  const int wanted = content_bytes < 256 ? 0 : (content_bytes < 65536 + 256 ? 1 : 2);
  io.check(io.bits(kZstdMagic, 32) == kZstdMagic && io.bits(0x20, 6) == 0x20,
           "a section is not one zstd frame");
  const auto kind = static_cast<int>(io.bits(wanted, 2));
  io.check(kind < 3, "a section is not one zstd frame");
  const uint32_t offset = kind == 1 ? 256 : 0;
  return static_cast<uint32_t>(io.bits(content_bytes - offset, 8 << kind)) + offset;
}

struct ChunkShape {
  int size;

  CUBELET_HOST_DEVICE ChunkShape(uint32_t content_bytes, int chunk)
      : size(static_cast<int>(min<uint32_t>(content_bytes - chunk * kChunkBytes, kChunkBytes))) {}

  [[nodiscard]] CUBELET_HOST_DEVICE bool is_single() const { return size <= kMostSingleBytes; }
  [[nodiscard]] CUBELET_HOST_DEVICE int quarter_start(int quarter) const {
    return min(quarter * (is_single() ? size : divide_up(size, 4)), size);
  }
  [[nodiscard]] CUBELET_HOST_DEVICE int quarter_size(int quarter) const {
    return quarter_start(quarter + 1) - quarter_start(quarter);
  }
  [[nodiscard]] CUBELET_HOST_DEVICE int header_bytes() const { return is_single() ? 6 : 8; }
  [[nodiscard]] CUBELET_HOST_DEVICE int jump_bytes() const { return is_single() ? 0 : 6; }
};

// The headers of a block and of its literals. Returns the bytes of the table, the jumps and the
// quarters; one more ends the block.
template <class Io>
CUBELET_HOST_DEVICE uint32_t code_chunk_header(Io& io, uint32_t content_bytes, int chunk,
                                               uint32_t payload_bytes) {
  const ChunkShape shape(content_bytes, chunk);
  const uint64_t kind =
      (static_cast<uint32_t>(chunk * kChunkBytes + shape.size) == content_bytes ? 1 : 0) | 2 << 1;
  const int width = shape.is_single() ? 10 : 18;
  const uint64_t literals =
      (chunk == 0 ? 2 : 3) | (shape.is_single() ? 0 : 3 << 2) | shape.size << 4;
  const int around = shape.header_bytes() - 2;
  const uint64_t block = io.bits(kind | (payload_bytes + around) << 3, 24);
  const uint64_t rest = io.bits(literals | uint64_t{payload_bytes} << (4 + width), 4 + 2 * width);
  payload_bytes = static_cast<uint32_t>(rest >> (4 + width));
  io.check(block == (kind | (payload_bytes + around) << 3) && low_bits(rest, 4 + width) == literals,
           "a zstd frame is not of the kind that cubelet writes");
  return payload_bytes;
}

// With its header, from the first bytes of that.
CUBELET_HOST_DEVICE uint32_t chunk_size(uint64_t header) { return 3 + (header >> 3 & 0x1fffff); }

}  // namespace cubelet
