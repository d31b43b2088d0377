// What small parts of an array say about the chunk and the coding that would suit it.
#pragma once

#include "formats/array/array.hpp"
#include "formats/array/chunk_shapes.hpp"

namespace cubelet::formats {

class ChunkSamples {
 public:
  // All of these must outlive it.
  ChunkSamples(const Codec& codec, ArrayReader& values, Element element, const Dims& shape,
               const Settings& settings)
      : codec_(codec), values_(values), element_(element), shape_(shape), settings_(settings) {}

  // For each axis of the array, about the bits of a difference between neighbours along it. It is
  // infinite for those not in `axes`, and where the sample cannot tell.
  [[nodiscard]] std::vector<double> roughness(const AxisList& axes) const;

  // The bytes that the same samples take in each chunk. Empty if reading them would cost too much.
  // Samples extend along `axes` alone, and further along those in `plane`.
  [[nodiscard]] std::vector<uint64_t> encoded_bytes(const std::vector<BrickChunk>& chunks,
                                                    const AxisList& axes,
                                                    const AxisList& plane) const;

  struct Tile {
    Dims count;
    std::vector<std::byte> values;
  };
  // A few along the chunk's axes, or none, so that reading them adds little to one whole pass.
  [[nodiscard]] std::vector<Tile> cheap_tiles(const BrickChunk& chunk) const;
  // With NaN for a fill value.
  [[nodiscard]] std::vector<double> numbers_in(const Tile& tile) const;
  // Returns the number of bytes.
  [[nodiscard]] uint64_t encode(Tile& tile, BrickChunk chunk, Bound bound) const;

 private:
  [[nodiscard]] Dims tile(const AxisList& axes, const AxisList& plane, uint64_t edge,
                          uint64_t most_values) const;
  [[nodiscard]] uint64_t reading_bytes(const Dims& count) const;
  [[nodiscard]] uint64_t reading_budget() const;
  [[nodiscard]] Slab place(const Dims& count, uint64_t ordinal) const;
  [[nodiscard]] Tile read(const Slab& slab) const;

  const Codec& codec_;
  ArrayReader& values_;
  Element element_;
  const Dims& shape_;
  const Settings& settings_;
};

}  // namespace cubelet::formats
