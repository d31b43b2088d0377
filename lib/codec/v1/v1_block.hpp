// A block of version 1: what the side information says of it, and where it is worked on.
#pragma once

#include <array>

#include "base/number.hpp"

namespace cubelet::v1 {

inline constexpr int kEdge = 32;
inline constexpr int kCellEdge = 4;
inline constexpr int kCellsAcross = kEdge / kCellEdge;
inline constexpr int kBlockCells = kCellsAcross * kCellsAcross * kCellsAcross;
inline constexpr int kFirstDenseClass = 6;

enum class V1Mode : uint8_t { kConstant, kWavelet, kBasis, kInterpolate, kDifference };

// In sixteenths.
struct V1Taps {
  int last = 0;
  int second = 0;
};

struct V1Block {
  Shape corner;
  Shape shape;
  V1Mode mode = V1Mode::kConstant;
  int step = 0;
  std::array<V1Taps, 3> taps;
  int shift = 0;
  bool exact = false;
  bool masked = false;
  bool signs = false;
  int64_t level = 0;
  uint64_t pattern = 0;  // the value of a constant block, or of missing values
  int correction_count = 0;
  int exact_count = 0;
  std::array<uint8_t, kBlockCells> classes{};

  static Shape cell_corner(int cell) {
    return {(cell >> 6) * kCellEdge, (cell >> 3 & 7) * kCellEdge, (cell & 7) * kCellEdge};
  }
  // The part of a cell that lies inside the block.
  [[nodiscard]] Shape cell_shape(int cell) const {
    const auto [z, y, x] = cell_corner(cell);
    return {clamp(shape.z - z, 0, kCellEdge), clamp(shape.y - y, 0, kCellEdge),
            clamp(shape.x - x, 0, kCellEdge)};
  }
  // A brick has two bases for each axis: one for whole blocks, and one for the short last block.
  [[nodiscard]] int basis_slot(int axis) const { return 2 * axis + (shape[axis] < kEdge ? 1 : 0); }
};

inline constexpr int kBasisSlots = 6;

// Between work values and stored values.
struct V1Scale {
  Type type = Type::kF32;
  bool pointwise = false;
  bool wide = false;
  int log_base = 0;
  double unit = 0;      // 0 if every block is constant or exact
  uint64_t lowest = 0;  // bits of the values that decoded ones are held between
  uint64_t highest = 0;
};

// Row z * 32 + y has bit x for the value at (z, y, x).
using BitRows = std::array<uint32_t, size_t{kEdge} * kEdge>;

// The padding keeps the lines along z out of each other's cache sets.
inline constexpr int kTilePlane = kEdge * kEdge + 16;

constexpr int tile_place(int z, int y, int x) { return z * kTilePlane + y * kEdge + x; }

template <class Real>
struct V1Tile {
  using Word = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;

  alignas(64) Word codes[kEdge * kTilePlane];
  alignas(64) Real work[kEdge * kTilePlane];
  BitRows missing;   // if the block is masked
  BitRows negative;  // if it has signs
};

}  // namespace cubelet::v1
