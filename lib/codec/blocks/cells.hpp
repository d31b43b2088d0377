// Cells of 4^3 codes, and how the class of a cell says that it is packed.
#pragma once

#include "codec/blocks/block.hpp"

namespace cubelet {

inline constexpr int kCellValues = kCellEdge * kCellEdge * kCellEdge;

// Class 0 is all zeros. Sparse classes pack magnitudes, several to a byte, and keep signs apart.
// Dense classes, two to an octave, pack the high part of each zigzag code in a byte.
inline constexpr int kFirstDenseClass = 6;

CUBELET_HOST_DEVICE constexpr int class_limit(int code_bits) {
  return kFirstDenseClass + 2 * code_bits;
}

// A code that would need a larger escape is in the block's list of codes.
inline constexpr int kLargestEscape = 255;

struct CellPacking {
  int stream;
  int width;  // bits a symbol
  int shift;  // low bits that are kept raw

  [[nodiscard]] CUBELET_HOST_DEVICE constexpr bool dense() const { return width == 8; }
  // The largest symbol. Except at width 1, it says that an escape holds the rest. Rarer ones would
  // cost 0.3% of a file, in Huffman tables and in codes that zstd's limit keeps too short.
  [[nodiscard]] CUBELET_HOST_DEVICE constexpr int top() const {
    return dense() ? 47 : min((1 << width) - 1, 7);
  }
  [[nodiscard]] CUBELET_HOST_DEVICE constexpr bool has_escapes() const { return width > 1; }
  template <class Word>
  [[nodiscard]] CUBELET_HOST_DEVICE constexpr bool escapes(Word number) const {
    return number >= static_cast<Word>(top()) && has_escapes();
  }
  [[nodiscard]] CUBELET_HOST_DEVICE constexpr int symbol_bytes(int count) const {
    return (count * width + 7) >> 3;
  }
  // Low bits are packed like symbols, in slices of up to 8 bits, the lowest first.
  [[nodiscard]] CUBELET_HOST_DEVICE constexpr int low_bytes(int count) const {
    return (shift >> 3) * count + (((shift & 7) * count + 7) >> 3);
  }
};

// `kind` is not 0.
CUBELET_HOST_DEVICE constexpr CellPacking packing_of(int kind) {
  if (kind < kFirstDenseClass) return {kind - 1, 1 << (kind >> 1), 0};
  const int above = kind - kFirstDenseClass;
  return {kFirstDenseClass - 1 + (above & 1), 8, above >> 1};
}

CUBELET_HOST_DEVICE constexpr Shape cell_corner(int cell) {
  return {(cell >> 6) * kCellEdge, (cell >> 3 & 7) * kCellEdge, (cell & 7) * kCellEdge};
}

// The part of a cell that lies inside its block.
CUBELET_HOST_DEVICE constexpr Shape cell_shape(Shape block, int cell) {
  const Shape corner = cell_corner(cell);
  return {clamp(block.z - corner.z, 0, kCellEdge), clamp(block.y - corner.y, 0, kCellEdge),
          clamp(block.x - corner.x, 0, kCellEdge)};
}

CUBELET_HOST_DEVICE constexpr int cell_count(Shape block, int cell) {
  const Shape shape = cell_shape(block, cell);
  return shape.z * shape.y * shape.x;
}

// Whether a row of eight cells along x is all of class 0.
CUBELET_HOST_DEVICE bool is_empty_row(const uint8_t* classes, int row) {
  uint64_t eight = 0;
  memcpy(&eight, __builtin_assume_aligned(classes + row * kCellsAcross, 8), sizeof eight);
  return eight == 0;
}

// The corner of the block that holds every cell which is not all zeros.
template <class Team>
CUBELET_HOST_DEVICE Shape used_corner(Team& team, const uint8_t* classes, Shape shape) {
  uint32_t used = 0;  // a byte for each axis, and in it a bit for each layer of cells
  team.items(kBlockCells, [&](int cell) {
    const uint32_t layers = 0x10000U << (cell >> 6) | 0x100U << (cell >> 3 & 7) | 1U << (cell & 7);
    used |= classes[cell] != 0 ? layers : 0;
  });
  used = team.any_bits(used);
  const auto reach = [](uint32_t layers, int length) {
    return min(bit_length(layers & 0xff) * kCellEdge, length);
  };
  return {reach(used >> 16, shape.z), reach(used >> 8, shape.y), reach(used, shape.x)};
}

}  // namespace cubelet
