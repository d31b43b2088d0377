// The lengths of an array's chunk, once it is settled which axes a brick extends along.
#pragma once

#include "base/fold.hpp"
#include "pipeline/context.hpp"

namespace cubelet::pipeline {

using AxisList = std::vector<size_t>;  // in rising order

class ChunkShapes {
 public:
  // `source_chunk` is the cell in which the array is stored now. Bricks never extend along
  // `lone_axis`.
  ChunkShapes(uint64_t memory_bytes, Element element, Dims shape, Dims source_chunk,
              std::optional<size_t> lone_axis);

  // Those that bricks may extend along.
  [[nodiscard]] AxisList axes() const;
  [[nodiscard]] Fold fold(const BrickChunk& chunk) const { return {element_, shape_, chunk}; }
  // What the coder meets in the whole array. Time follows this.
  [[nodiscard]] uint64_t block_count(const BrickChunk& chunk) const;

  // Of about the codec's usual size. If `volume` has few values, axes before it are joined to it.
  [[nodiscard]] BrickChunk boxes(const AxisList& volume, std::optional<size_t> frame_axis) const;
  [[nodiscard]] BrickChunk maps() const;
  [[nodiscard]] BrickChunk series() const;
  // `lengths` go to the last of `axes`, and are cut to the array.
  [[nodiscard]] BrickChunk given(const Dims& lengths, const AxisList& axes) const;
  // With lengths shortened to divisors of the array's, where the fold needs that.
  [[nodiscard]] BrickChunk tightened(BrickChunk chunk) const;

 private:
  [[nodiscard]] BrickChunk whole(const AxisList& volume, std::optional<size_t> frame_axis) const;
  [[nodiscard]] BrickChunk cut(BrickChunk chunk) const;
  [[nodiscard]] uint64_t affordable(size_t axis) const;
  [[nodiscard]] std::optional<size_t> take_components(AxisList& axes) const;

  uint64_t memory_bytes_;
  Element element_;
  Dims shape_;
  Dims source_chunk_;
  std::optional<size_t> lone_axis_;
};

}  // namespace cubelet::pipeline
