// Where the codes of a block lie in its packed pieces. A thread takes a group of eight codes, so
// eight lanes take a cell. Cells find their places by prefix sums.
#pragma once

#include "core/cells.hpp"
#include "cuda/tile.cuh"

namespace cubelet::cuda {

inline constexpr int kGroupValues = 8;
inline constexpr int kBlockGroups = kBlockValues / kGroupValues;

// In the scratch of notes(). Escapes count in the high half of a word, and signs in the low.
struct CellPlaces {
  uint32_t symbols[kBlockCells];  // where each cell starts in its stream
  uint32_t lows[kBlockCells];
  uint32_t extras[kBlockCells];       // first how many it has, and then how many lie before it
  uint32_t sizes[kClassStreams + 2];  // of the streams; then the low bytes; then all the extras
};

template <class Tile>
CUBELET_DEVICE CellPlaces& cell_places() {
  return *reinterpret_cast<CellPlaces*>(Tile::notes().reals);
}

template <class Tile>
CUBELET_DEVICE void place_symbols(Shape shape, const uint8_t* classes) {
  CellPlaces& places = cell_places<Tile>();
  const int cell = Tile::thread();
  const int kind = cell < kBlockCells ? classes[cell] : 0;
  const Packing packing = packing_of(max(kind, 1));
  const int count = kind == 0 ? 0 : cell_count(shape, cell);
  // No stream passes 2^15 bytes, so the sums share two words; the low bytes take the rest of one.
  const uint64_t own = static_cast<uint64_t>(packing.symbol_bytes(count))
                       << 16 * (packing.stream & 3);
  const auto first = Tile::prefix(packing.stream < 4 ? own : 0);
  const auto second = Tile::prefix(packing.stream < 4 ? 0 : own);
  const auto lows = Tile::prefix(packing.low_bytes(count));
  const auto field = [](int stream, uint64_t a, uint64_t b) {
    return static_cast<uint32_t>((stream < 4 ? a : b) >> 16 * (stream & 3) & 0xffff);
  };
  if (cell < kBlockCells) {
    places.symbols[cell] = field(packing.stream, first.before, second.before);
    places.lows[cell] = lows.before;
  }
  if (cell <= kClassStreams)
    places.sizes[cell] = cell < kClassStreams ? field(cell, first.total, second.total) : lows.total;
  Tile::wait();
}

template <class Tile>
CUBELET_DEVICE uint32_t place_extras() {
  CellPlaces& places = cell_places<Tile>();
  Tile::wait();
  const auto sums = Tile::prefix(Tile::thread() < kBlockCells ? places.extras[Tile::thread()] : 0);
  if (Tile::thread() < kBlockCells) places.extras[Tile::thread()] = sums.before;
  Tile::wait();
  return sums.total;
}

class CellGroup {
 public:
  CUBELET_DEVICE CellGroup(Shape block, const uint8_t* classes, int index)
      : cell(index >> 3),
        ordinal(index & 7),
        kind(classes[cell]),
        packing(packing_of(max(kind, 1))),
        shape_(cell_shape(block, cell)),
        cell_values(shape_.z * shape_.y * shape_.x),
        count(kind == 0 ? 0 : clamp(cell_values - kGroupValues * ordinal, 0, kGroupValues)) {}

  [[nodiscard]] CUBELET_DEVICE bool is_in_whole_cell() const { return cell_values == kCellValues; }
  // In a whole cell, the group is two rows.
  template <class Layout>
  [[nodiscard]] CUBELET_DEVICE int first_row() const {
    const Shape corner = cell_corner(cell);
    return Layout::at(corner.z + (ordinal >> 1), corner.y + 2 * (ordinal & 1), corner.x);
  }
  // Calls body(i, its place).
  template <class Layout, class Body>
  CUBELET_DEVICE void each(Body body) const {
    if (is_in_whole_cell()) {
      CUBELET_UNROLL
      for (int i = 0; i < kGroupValues; ++i)
        body(i, first_row<Layout>() + Layout::at(0, i >> 2, i & 3));
      return;
    }
    if (count == 0) return;
    const Shape corner = cell_corner(cell);
    const int row = kGroupValues * ordinal / shape_.x;
    Shape at{row / shape_.y, row % shape_.y, kGroupValues * ordinal % shape_.x};
    CUBELET_UNROLL
    for (int i = 0; i < kGroupValues; ++i) {
      if (i < count) body(i, Layout::at(corner.z + at.z, corner.y + at.y, corner.x + at.x));
      at = at.x + 1 < shape_.x
               ? Shape{at.z, at.y, at.x + 1}
               : (at.y + 1 < shape_.y ? Shape{at.z, at.y + 1, 0} : Shape{at.z + 1, 0, 0});
    }
  }

  int cell, ordinal, kind;
  Packing packing;

 private:
  Shape shape_;

 public:
  int cell_values;
  int count;  // 0 for class 0
};

}  // namespace cubelet::cuda
