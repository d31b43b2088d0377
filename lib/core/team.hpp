// clang-format off
// The stages of the block coder are written once, for a Team: on the CPU one thread with SIMD
// loops, on the GPU one thread block. Every member runs the same control flow. A Team has:
//
//   Real, Layout            the number type, and the TileLayout of its tiles
//   tile(), stash(), spare()   three tiles; tile() is the fastest. Between stages it holds zeros
//                           outside the block's own shape. tile()[-1] can be read.
//   notes()                 the BlockNotes
//
// loops, each of which ends with a barrier, and whose bodies may run in any order:
//
//   rows(n, f(row))         a warp takes a row; inside, lanes(n, f(x)) spreads x over its lanes
//   items(n, f(i))          a thread takes an item
//   each(shape, f(z, y, x))    for stored values, give their View as the shape
//   map(shape, fetch(z, y, x), use(z, y, x, fetched))       fetches are issued well ahead
//   mark(view, fetch, test(z, y, x, fetched), first, second)
//                           bits 0 and 1 of each test go to bit x of row z * 32 + y of two masks
//   marked(rows, f(position))      the set bits of such a mask; one thread takes all of a row's
//   numbered(rows, f(i, position)) likewise, counting them by rising position
//   along<kAxis, Word, kWords>(shape, f(slot, is_missing, state))
//                           walks each line of tile() in order; the state starts at 0
//   once(f())               one thread
//   wait()                  the barrier alone
//
// and reductions, which give every member the result:
//
//   sum(v), least(v), most(v), any_bits(v)     of each member's own variable
//   row_sum(v)              likewise, among the lanes of a row; is_first_lane() names one of them
//
// The transforms and the packing of cells are each back end's own. See block_encoder.hpp.
// clang-format on
#pragma once

#include "core/block.hpp"

namespace cubelet {

// Where value (z, y, x) lies in a tile.
template <int kRow, int kPlane>
struct TileLayout {
  static constexpr int kRowPitch = kRow;
  static constexpr int kPlanePitch = kPlane;
  static constexpr int kSize = kEdge * kPlane;

  CUBELET_HOST_DEVICE static constexpr int at(int z, int y, int x) {
    return z * kPlane + y * kRow + x;
  }
  CUBELET_HOST_DEVICE static constexpr int at(int position) {
    const auto [z, y, x] = place_of(position);
    return at(z, y, x);
  }
  CUBELET_HOST_DEVICE static constexpr int pitch(int axis) {
    return axis == 0 ? kPlane : (axis == 1 ? kRow : 1);
  }
};

// Where line (a, b) along an axis starts; a and b are the other two axes, in order.
template <class Layout>
CUBELET_HOST_DEVICE constexpr int line_start(int axis, int a, int b) {
  return a * Layout::pitch(axis == 0 ? 1 : 0) + b * Layout::pitch(axis == 2 ? 1 : 2);
}

// A column is the 4 x 4 x 1 values of a cell that share their x. Column (row, x) belongs to cell
// row * 8 + x / 4.
inline constexpr int kCellRows = kCellsAcross * kCellsAcross;
inline constexpr int kColumnValues = kCellEdge * kCellEdge;
inline constexpr int kBlockColumns = kCellRows * kEdge;

template <class Layout>
CUBELET_HOST_DEVICE constexpr int column_value_at(int row, int x, int i) {
  return Layout::at((row >> 3) * kCellEdge, (row & 7) * kCellEdge, x) +
         Layout::at(i >> 2, i & 3, 0);
}

// The small arrays of the block in hand.
struct BlockNotes {
  uint32_t mask[kBlockRows];
  uint32_t negative[kBlockRows];
  // Scratch, which no stage expects another to leave alone.
  alignas(64) float reals[kBlockColumns];
  alignas(64) uint32_t words[kBlockColumns];
  alignas(8) uint8_t classes[kBlockCells];
};

CUBELET_HOST_DEVICE bool is_set(const uint32_t* rows, int z, int y, int x) {
  return (rows[z * kEdge + y] >> x & 1) != 0;
}

// Calls body(z, y, x) for each missing value.
template <class Team, class Body>
CUBELET_HOST_DEVICE void for_missing(Team& team, Shape shape, Body body) {
  const uint32_t* mask = team.notes().mask;
  team.rows(shape.z * kEdge, [&](int row) {
    const uint32_t missing = mask[row];
    if (missing == 0) return;
    team.lanes(shape.x, [&](int x) {
      if ((missing >> x & 1) != 0) body(row >> 5, row & 31, x);
    });
  });
}

template <class Team, class Real>
CUBELET_HOST_DEVICE void copy_tile(Team& team, const Real* from, Real* to) {
  using Layout = typename Team::Layout;
  team.map(
      whole_block(), [=](int z, int y, int x) { return from[Layout::at(z, y, x)]; },
      [=](int z, int y, int x, Real value) { to[Layout::at(z, y, x)] = value; });
}

template <class Team, class Real>
CUBELET_HOST_DEVICE void clear_tile(Team& team, Real* tile) {
  team.each(whole_block(), [=](int z, int y, int x) { tile[Team::Layout::at(z, y, x)] = 0; });
}

}  // namespace cubelet
