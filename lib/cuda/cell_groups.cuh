// Where the codes of a block lie in its packed pieces. A thread takes a cell, or half of one, in
// groups of eight codes. Threads find their places by prefix sums.
#pragma once

#include "codec/blocks/cells.hpp"
#include "cuda/tile.cuh"

namespace cubelet::cuda {

inline constexpr int kGroupValues = 8;

// Escapes count in the high half of a word, and signs in the low.
using Extras = uint32_t;

template <class Tile>
class CellShare {
 public:
  static constexpr int kSharers = Tile::kThreads / kBlockCells;
  static constexpr int kGroups = kCellValues / kGroupValues / kSharers;
  // No stream passes 2^15 bytes, so two share a word. The low bytes have the last.
  static constexpr int kSizeWords = (kClassStreams + 1) / 2 + 1;
  using Prefix = typename Tile::Prefix;

  CUBELET_DEVICE CellShare(Shape block, const uint8_t* classes)
      : kind(classes[cell()]),
        packing(packing_of(max(kind, 1))),
        shape_(cell_shape(block, cell())),
        values(kind == 0 ? 0 : shape_.z * shape_.y * shape_.x) {}

  CUBELET_DEVICE static int cell() { return Tile::thread() / kSharers; }
  // Of one of this thread's groups, among those of the cell.
  CUBELET_DEVICE static int ordinal(int group) {
    return Tile::thread() % kSharers * kGroups + group;
  }
  [[nodiscard]] CUBELET_DEVICE int count(int group) const {
    return clamp(values - kGroupValues * ordinal(group), 0, kGroupValues);
  }

  // The last sharer counts the whole cell, so that all have its start before them.
  CUBELET_DEVICE void count_bytes(uint32_t* words) const {
    const int counted = Tile::thread() % kSharers == kSharers - 1 ? values : 0;
    const uint32_t own = packing.symbol_bytes(counted) << 16 * (packing.stream & 1);
    CUBELET_UNROLL
    for (int i = 0; i + 1 < kSizeWords; ++i) words[i] = packing.stream >> 1 == i ? own : 0;
    words[kSizeWords - 1] = packing.low_bytes(counted);
  }
  CUBELET_DEVICE static uint32_t of_stream(const Prefix* sums, uint32_t Prefix::*sum, int stream) {
    uint32_t word = 0;
    CUBELET_UNROLL
    for (int i = 0; i + 1 < kSizeWords; ++i) word = stream >> 1 == i ? sums[i].*sum : word;
    return word >> 16 * (stream & 1) & 0xffff;
  }
  // Where the cell starts in these two pieces.
  CUBELET_DEVICE uint8_t* symbols(const BlockCode& code, const Prefix* sums) const {
    return in_global(code.pieces[packing.stream].data) +
           of_stream(sums, &Prefix::before, packing.stream);
  }
  CUBELET_DEVICE static uint8_t* lows(const BlockCode& code, const Prefix* sums) {
    return in_global(code.pieces[kLowPiece].data) + sums[kSizeWords - 1].before;
  }

  // Calls body(i, its place).
  template <class Layout, class Body>
  CUBELET_DEVICE void each(int group, Body body) const {
    const Shape corner = cell_corner(cell());
    const int first = Layout::at(corner.z, corner.y, corner.x);
    if (shape_.z * shape_.y * shape_.x == kCellValues) {  // the group is two rows
      const int row = first + Layout::at(ordinal(group) >> 1, 2 * (group & 1), 0);
      CUBELET_UNROLL
      for (int i = 0; i < kGroupValues; ++i) body(i, row + Layout::at(0, i >> 2, i & 3));
      return;
    }
    const int left = shape_.z * shape_.y * shape_.x - kGroupValues * ordinal(group);
    if (left <= 0) return;
    const uint64_t places = short_places(shape_, ordinal(group));
    CUBELET_UNROLL
    for (int i = 0; i < kGroupValues; ++i) {
      const auto place = static_cast<int>(places >> 8 * i & 0xff);
      if (i < left) body(i, first + Layout::at(place >> 4, place >> 2 & 3, place & 3));
    }
  }

  int kind;
  CellPacking packing;

 private:
  // A byte for each value of a group, in a cell that is cut short: its place in a whole one.
  __device__ __noinline__ static uint64_t short_places(Shape cell, int ordinal) {
    const int row = kGroupValues * ordinal / cell.x;
    Shape at{row / cell.y, row % cell.y, kGroupValues * ordinal % cell.x};
    uint64_t places = 0;
    CUBELET_UNROLL
    for (int i = 0; i < kGroupValues; ++i) {
      places |= static_cast<uint64_t>(at.z << 4 | at.y << 2 | at.x) << 8 * i;
      at = at.x + 1 < cell.x
               ? Shape{at.z, at.y, at.x + 1}
               : (at.y + 1 < cell.y ? Shape{at.z, at.y + 1, 0} : Shape{at.z + 1, 0, 0});
    }
    return places;
  }

  Shape shape_;

 public:
  int values;  // 0 for class 0
};

}  // namespace cubelet::cuda
