// clang-format off
// Every step of the codec is written once, for a Team: on the CPU one thread with SIMD loops, on
// the GPU one thread block. Every member runs the same control flow. A Team has kSolo, and loops,
// each of which ends with a barrier, and whose bodies may run in any order:
//
//   items(n, f(i))          a thread takes an item
//   tasks(n, f(i))          likewise, for long bodies. Inside, few(n, f(i)) is a loop of its own
//   rows(n, f(row))         a warp takes a row. Inside, and with no barrier:
//     lanes(n, f(x))                                   spreads x over its lanes
//     spread(n, f(x))                                  likewise, for any n, and for long bodies
//     plane(view, z, fetch(y, x), use(y, x, fetched))  likewise; fetches are issued well ahead
//     mark(view, z, fetch(y, x), test(y, x, fetched), rows)    sets bit x of rows[y] to the test
//     marked_in_plane(n, rows, hidden, f(y, x))        clears the bits of `hidden`, and visits the rest
//     scan_lanes(n, size(i), use(i, before))           as scan
//     sum_of_lanes(v), least_of_lanes(v), is_first_lane()
//   each(shape, f(z, y, x))    for stored values, give their View as the shape
//   each_packed(shape, f(z, y, x))    likewise, where rows may be far shorter than a block's
//   map(shape, fetch(z, y, x), use(z, y, x, fetched))
//   marked(rows, f(position))  the set bits of a block's rows; one thread takes all of a row's
//   scan(n, size(i), use(i, before, size))     with the sum of the sizes before; returns the total
//   copy_all(n, move(i))    does up to 32 Moves
//   once(f())               one thread
//   single_thread_tasks(f(), g(), ...)  one thread for each, side by side
//   share(f())              likewise, and every member gets the result, of up to 8 bytes
//   wait()                  the barrier alone
//
// and reductions of each member's own variable: sum(v), least(v), most(v), any_bits(v).
//
// A Team that codes blocks has, beside these:
//
//   Real, Layout            the number type, and the TileLayout of tile()
//   tile()                  the block in hand. Between stages it holds zeros outside the block's own
//                           shape. Its padding, and kTileMargin values before it, are always zeros.
//   spare(which)            slower tiles, in PlainLayout
//   notes()                 the BlockNotes
//   chains<State>(n, length, f(chain, i, state))    if it is not kSolo, walks up to kWavefrontRows
//                           chains side by side
//   wavefront(), wavefront_extra()  for copy_mode.hpp
//   predict(...), guess_all(...)    see predictor.hpp
//   guess_frames(...), sum_products(...)    see frames.hpp and row_products.hpp
//   call<kStage>(...)       if it is kSolo; see apart
//   look_ahead()            may start to fetch the next block's values
//   look_at_planes(spare, shape)    if it is not kSolo, starts to fetch those
//   wavelet<kInverse>(shape), tensor<kInverse>(shape, used, bases), gram(...), pack(...), unpack(...)
// clang-format on
#pragma once

#include <array>

#include "codec/blocks/block.hpp"

namespace cubelet {

struct Move {
  Span from;
  uint8_t* to;
};

// Runs a long stage. On a CPU, stages are otherwise inlined into one function, and the compiler is
// quicker and does better with several.
template <auto kStage, class Team, class... Arguments>
CUBELET_HOST_DEVICE auto apart(Team& team, Arguments&&... arguments) {
  if constexpr (Team::kSolo) {
    return team.template call<kStage>(arguments...);
  } else {
    return kStage(team, arguments...);
  }
}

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

using PlainLayout = TileLayout<kEdge, kBlockRows>;
inline constexpr int kTileMargin = 80;

// The frames that a block may be predicted from.
inline constexpr int kHistoryFrames = 3;

enum Spare : uint8_t {
  kCodeSpare,  // two: the best trial's codes, and the next one's
  kStashSpare = 2,
  kOddsSpare,   // scratch, which no stage expects another to leave alone
  kSpareCount,  // the rest are only there for bricks with frames
  kGuessSpare = kSpareCount,
  kHistorySpare,  // a ring, with room for the frame in hand
  kSpareCountWithFrames = kHistorySpare + kHistoryFrames + 1
};

template <class Team>
CUBELET_HOST_DEVICE auto* code_spare(Team& team, int which) {
  return reinterpret_cast<CodeFor<typename Team::Real>*>(team.spare(kCodeSpare + which));
}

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
  // Where a value is missing, it has the second pattern; elsewhere, it is negative.
  uint32_t second[kBlockRows];
  // Scratch, which no stage expects another to leave alone. Some use both as one.
  alignas(64) float reals[kBlockColumns];
  alignas(64) uint32_t words[kBlockColumns + 3 * kBlockRows / 4];
  alignas(8) uint8_t classes[kBlockCells];
};

// GCC turns no loop into SIMD code that tests a bit by shifting, so the host looks the bit up.
CUBELET_HOST_DEVICE bool has_bit(uint32_t row, int x) {
#ifdef __CUDACC__
  return (row >> x & 1) != 0;
#else
  static constexpr auto kBits = [] {
    std::array<uint32_t, kEdge> bits{};
    for (int i = 0; i < kEdge; ++i) bits[i] = 1U << i;
    return bits;
  }();
  return (row & kBits[x]) != 0;
#endif
}

CUBELET_HOST_DEVICE bool is_set(const uint32_t* rows, int z, int y, int x) {
  return has_bit(rows[z * kEdge + y], x);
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

// Replaces each value of tile() by change(value).
template <class Team, class Change>
CUBELET_HOST_DEVICE void change_tile(Team& team, Shape shape, Change change) {
  auto* tile = team.tile();
  team.map(
      shape, [=](int z, int y, int x) { return tile[Team::Layout::at(z, y, x)]; },
      [=](int z, int y, int x, auto value) { tile[Team::Layout::at(z, y, x)] = change(value); });
}

// Calls body(slot in tile(), the value at the same place in `spare`).
template <class Team, class T, class Body>
CUBELET_HOST_DEVICE void beside_spare(Team& team, Shape shape, const T* spare, Body body) {
  auto* tile = team.tile();
  team.map(
      shape, [=](int z, int y, int x) { return spare[PlainLayout::at(z, y, x)]; },
      [=](int z, int y, int x, T value) { body(tile[Team::Layout::at(z, y, x)], value); });
}

template <class Team>
CUBELET_HOST_DEVICE void clear_tile(Team& team, int first_plane = 0) {
  team.each(Shape{kEdge - first_plane, kEdge, kEdge}, [=, tile = team.tile()](int z, int y, int x) {
    tile[Team::Layout::at(first_plane + z, y, x)] = 0;
  });
}

// These two move the whole of each plane that the block has. The others are cleared, since a
// transform of values that overflow leaves NaN there.
template <class Team, class Real>
CUBELET_HOST_DEVICE void restore_tile(Team& team, Shape shape, const Real* spare) {
  beside_spare(team, {shape.z, kEdge, kEdge}, spare, [](Real& slot, Real value) { slot = value; });
  if (shape.z < kEdge) clear_tile(team, shape.z);
}

template <class Team, class Real>
CUBELET_HOST_DEVICE void save_tile(Team& team, Shape shape, Real* spare) {
  team.map(
      Shape{shape.z, kEdge, kEdge},
      [tile = team.tile()](int z, int y, int x) { return tile[Team::Layout::at(z, y, x)]; },
      [=](int z, int y, int x, Real value) { spare[PlainLayout::at(z, y, x)] = value; });
}

template <class Team, class T>
CUBELET_HOST_DEVICE void clear_planes(Team& team, T* spare, int first, int end) {
  team.items((end - first) * kBlockRows, [=](int i) { spare[first * kBlockRows + i] = 0; });
}

// Before a block's codes are put there: what its layers of cells have outside it becomes 0.
template <class Team, class T>
CUBELET_HOST_DEVICE void clear_around(Team& team, Shape shape, T* spare) {
  if (shape.count() == kBlockValues) return;
  clear_planes(team, spare, shape.y * shape.x == kBlockRows ? shape.z : 0,
               divide_up(shape.z, kCellEdge) * kCellEdge);
}

template <class Team, class T>
CUBELET_HOST_DEVICE void copy_record(Team& team, const T& from, T& to) {
  static_assert(sizeof(T) % 8 == 0 && alignof(T) == 8);
  if constexpr (Team::kSolo) {
    memcpy(&to, &from, sizeof to);
  } else {
    team.items(sizeof(T) / 8, [&](int i) {
      reinterpret_cast<uint64_t*>(&to)[i] = reinterpret_cast<const uint64_t*>(&from)[i];
    });
  }
}

}  // namespace cubelet
