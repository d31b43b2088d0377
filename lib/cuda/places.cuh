// Where each cell lies in the packed pieces of its block. Thread c owns cell c, and finds its
// places by prefix sums.
#pragma once

#include "core/cells.hpp"
#include "cuda/tile.cuh"

namespace cubelet::cuda {

template <class Tile>
class Cell {
 public:
  using Real = typename Tile::Real;

  CUBELET_DEVICE explicit Cell(Shape block) {
    const int cell = Tile::thread();
    const int kind = cell < kBlockCells ? Tile::notes().classes[cell] : 0;
    if (kind == 0) return;
    packing = packing_of(kind);
    shape_ = cell_shape(block, cell);
    count = shape_.z * shape_.y * shape_.x;
    const Shape corner = cell_corner(cell);
    first_ = Tile::Layout::at(corner.z, corner.y, corner.x);
  }

  // Calls body(index in the cell, its slot in the tile), in order.
  template <class Body>
  CUBELET_DEVICE void each(Body body) const {
    int index = 0;
    for (int z = 0; z < shape_.z; ++z) {
      for (int y = 0; y < shape_.y; ++y) {
        Real* row = Tile::tile() + first_ + Tile::Layout::at(z, y, 0);
        CUBELET_UNROLL
        for (int x = 0; x < kCellEdge; ++x) {
          if (x < shape_.x) body(index++, row[x]);
        }
      }
    }
  }

  Packing packing{0, 1, 0};
  int count = 0;  // 0 for class 0

 private:
  Shape shape_;
  int first_ = 0;
};

// Where a cell starts in each piece, and how much all the cells take. Several sums share a word:
// none of those in 16 bits can pass 2^15.
template <class Tile>
class Places {
 public:
  CUBELET_DEVICE Places(const Cell<Tile>& cell, uint32_t signs, uint32_t escapes)
      : stream_(cell.packing.stream) {
    const uint64_t bytes = uint64_t{1} * cell.packing.symbol_bytes(cell.count)
                           << (stream_ % 4 * 16);
    streams_[0] = Tile::template prefix<uint64_t>(stream_ < 4 ? bytes : 0);
    streams_[1] = Tile::template prefix<uint64_t>(stream_ < 4 ? 0 : bytes);
    others_ = Tile::template prefix<uint64_t>(
        uint64_t{1} * cell.packing.low_bytes(cell.count) << 32 | escapes << 16 | signs);
  }

  [[nodiscard]] CUBELET_DEVICE int symbol_start() const {
    return field(stream_ < 4 ? streams_[0].before : streams_[1].before, stream_ % 4);
  }
  [[nodiscard]] CUBELET_DEVICE int sign_start() const { return field(others_.before, 0); }
  [[nodiscard]] CUBELET_DEVICE int escape_start() const { return field(others_.before, 1); }
  [[nodiscard]] CUBELET_DEVICE int low_start() const {
    return static_cast<int>(others_.before >> 32);
  }

  [[nodiscard]] CUBELET_DEVICE int size_bytes(int piece) const {
    if (piece < kClassStreams) return field(streams_[piece / 4].total, piece % 4);
    if (piece == kSignPiece) return divide_up(field(others_.total, 0), 8);
    if (piece == kLowPiece) return static_cast<int>(others_.total >> 32);
    return field(others_.total, 1) * static_cast<int>(sizeof(typename Tile::Real));
  }

 private:
  CUBELET_DEVICE static int field(uint64_t word, int index) {
    return static_cast<int>(word >> (16 * index) & 0xffff);
  }

  int stream_;
  typename Tile::template Prefix<uint64_t> streams_[2], others_;
};

}  // namespace cubelet::cuda
