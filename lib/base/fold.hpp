// How an array of any rank maps to the codec's stack of volumes.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "base/request.hpp"

namespace cubelet {

// The chunk in which an array is stored as bricks.
struct BrickChunk {
  Dims lengths;
  std::optional<size_t> frame_axis{};

  static auto parts(auto& self) { return std::tie(self.lengths, self.frame_axis); }
  friend bool operator==(const BrickChunk&, const BrickChunk&) = default;
};

// The mapping follows from the array's shape and its chunk alone. Of the axes along which the chunk
// is longer than 1, leaving out that of the frames, the last is x, the one before it y, and the
// others fold into z. The place of a chunk along all but x, y and the first z axis is its volume's
// place in the stack, where frames count fastest. A brick is then a chunk, and each of its frames
// has its values in the chunk's order.
class Fold {
 public:
  // A part of a box that is a slab of the array, and where it lies in the box's buffer.
  struct Piece {
    Slab slab;
    Strided values;
  };

  Fold(Element element, Dims shape, BrickChunk chunk);
  // For an array whose axes are the codec's in another order. `axes` has that of the frames, z, y
  // and x, counted as if the rank were 4: with lengths of 1 in front, or with the leading axes
  // joined.
  Fold(Element element, Dims shape, const std::array<uint8_t, kRank>& axes, const Index& brick);

  // As readers fold a dataset that is stored so: without frames, if those do not suit it.
  static Fold as_read(Element element, const Dims& shape, const BrickChunk& chunk);

  [[nodiscard]] Element element() const { return element_; }
  [[nodiscard]] const Dims& shape() const { return shape_; }
  [[nodiscard]] BrickChunk chunk() const { return {chunk_, frame_axis_}; }
  // The array's axis for one of the codec's, under the second constructor.
  [[nodiscard]] std::optional<size_t> axis_of(size_t role) const {
    return digits_.at(role).empty() ? std::nullopt : std::optional(digits_[role][0].axis);
  }
  [[nodiscard]] std::optional<size_t> frame_axis() const { return frame_axis_; }
  // `source_chunk` is the cell in which the array is stored on the other side of the codec.
  [[nodiscard]] BrickLayout layout(const Dims& source_chunk) const;
  // False if some bricks have places beyond the array between their values. Those can be read, but
  // not written.
  [[nodiscard]] bool is_tight() const;
  // False if a brick would have more blocks than the format allows.
  [[nodiscard]] bool is_legal() const;
  [[nodiscard]] Dims chunk_corner(const Index& brick_corner) const;
  // Pieces do not overlap, and leave out what lies beyond the array.
  [[nodiscard]] std::vector<Piece> pieces(const Box& box, void* values) const;
  [[nodiscard]] std::vector<Piece> pieces(const Box& box, const Strided& values) const;
  // The smallest slab that holds the box.
  [[nodiscard]] Slab hull(const Box& box) const;
  // Boxes that hold the slab between them, and touch no other bricks than it does.
  [[nodiscard]] std::vector<Box> cover(const Slab& slab) const;

 private:
  // One place of a mixed-radix coordinate. A step in it is `scale` steps along `axis`.
  struct Digit {
    size_t axis;
    uint64_t length;
    uint64_t scale;
  };
  // A slab in the making, and the place of its first value in the box's buffer.
  struct Part {
    Slab slab;
    Dims pitch_bytes;
    uint64_t offset_bytes = 0;
  };

  [[nodiscard]] std::vector<Part> parts(const Box& box, const Dims& pitch) const;
  static void split(const Part& part, std::span<const Digit> digits, uint64_t first, uint64_t end,
                    uint64_t pitch_bytes, std::vector<Part>& parts);
  static uint64_t length_of(std::span<const Digit> digits);
  [[nodiscard]] uint64_t chunk_of(std::span<const Digit> digits, const Dims& source_chunk) const;

  Element element_;
  Dims shape_;
  Dims chunk_;
  std::optional<size_t> frame_axis_;
  std::array<std::vector<Digit>, 4> digits_;  // of the stack, z, y and x; slowest first
};

}  // namespace cubelet
