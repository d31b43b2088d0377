// Shuffle, gzip and the built-in packers, run outside libhdf5 so that threads can share the work.
#pragma once

#include "base/buffer.hpp"
#include "formats/hdf5/library/dataset.hpp"

namespace cubelet::h5 {

// One for each thread. What it returns lasts until its next call.
class ChunkCoder {
 public:
  // True for a numeric, chunked dataset with at most a shuffle, and then gzip or a packer.
  static bool handles(const Dataset& dataset);

  explicit ChunkCoder(const Dataset& dataset);

  [[nodiscard]] size_t chunk_bytes() const { return chunk_bytes_; }
  // Where the input of `decode` or `encode` goes.
  std::span<std::byte> input(size_t size) { return buffers_[0].take(size); }
  // The last filter to be undone puts its result in `room`, if that is given: a chunk's length.
  std::span<std::byte> decode(std::span<std::byte> stored, uint32_t skipped_filters,
                              std::byte* room = nullptr);
  // `values` may lie anywhere, and stay as they are.
  std::span<std::byte> encode(std::span<std::byte> values);

 private:
  std::span<std::byte> spare(std::span<std::byte> in_use, size_t size);

  const Pipeline& filters_;
  size_t value_size_;
  size_t chunk_bytes_;
  Buffer buffers_[2];
};

}  // namespace cubelet::h5
