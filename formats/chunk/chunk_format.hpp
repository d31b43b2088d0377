// What is known of the chunks that another program hands to a filter or a codec.
#pragma once

#include "base/bytes.hpp"
#include "base/request.hpp"

namespace cubelet {

struct ChunkFormat {
  // Axes of length 1 are dropped, and leading ones joined until four are left. Throws Error if no
  // brick can hold such a chunk.
  ChunkFormat(Type value_type, const Dims& shape);

  // The axis whose indices are a brick's frames; 0 if it has only one.
  [[nodiscard]] size_t frame_axis() const;
  // Frames first.
  [[nodiscard]] Index in_codec_order(Index each) const;
  [[nodiscard]] uint64_t size_bytes() const { return product(lengths, size_of(type)); }

  Type type;
  Index lengths{1, 1, 1, 1};
  bool lengths_guessed = false;  // from a brick, so that only their product is sure
  bool big_endian = false;
  Bound bound;  // lossless, abs or pointwise
  Speed speed = Speed::kDefault;
  bool bound_only = false;  // as in a Request
  std::vector<uint64_t> fills;
  // Chunks with one number may hold each other's values: those of an array, and of its copies.
  uint32_t lineage = 0;
};

// Throws Error unless a chunk can hold the bound alone.
void check_chunk_bound(Bound bound);

// A copy in native byte order.
Bytes native_values(const ChunkFormat& format, ByteSpan chunk);

// The values of a chunk as words of the size of `Storage`.
template <class Storage>
auto words_of(ByteSpan values) {
  using Bits = typename Storage::Bits;
  return std::span(reinterpret_cast<const Bits*>(values.data()), values.size() / sizeof(Bits));
}

}  // namespace cubelet
