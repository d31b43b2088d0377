// From the codes of a tile to packed pieces in the arena. A warp packs a cell.
#pragma once

#include "cuda/places.cuh"

namespace cubelet::cuda {

// Thread 0 takes the memory, and every thread learns where it is.
template <class Tile>
CUBELET_DEVICE Extent allocate_extent(uint64_t size_bytes) {
  auto& shared = Tile::shared();
  Tile::once([&] {
    shared.allocated = {atomicAdd(shared.arena.used, divide_up<uint64_t>(size_bytes, 8) * 8),
                        size_bytes};
  });
  const Extent extent = shared.allocated;
  Tile::wait();
  return extent;
}

template <class Tile>
CUBELET_DEVICE std::byte* extent_address(Extent extent) {
  const DeviceArena& arena = Tile::shared().arena;
  return extent.start + extent.size_bytes <= arena.capacity ? arena.memory + extent.start : nullptr;
}

// One of the two codes that a lane holds of its warp's cell.
template <class Real>
struct LaneCode {
  Packing packing;
  int count;  // of the cell's codes
  int index;  // in the cell; past `count`, the code is 0
  CodeFor<Real> code;

  [[nodiscard]] CUBELET_DEVICE WordFor<Real> number() const {
    if (packing.dense()) return zigzag(code) >> packing.shift;
    return code < 0 ? 0 - static_cast<WordFor<Real>>(code) : code;
  }
  // Which lanes have a sign, and which an escape.
  [[nodiscard]] CUBELET_DEVICE uint32_t signed_lanes() const {
    return __ballot_sync(~0U, code != 0 && !packing.dense());
  }
  [[nodiscard]] CUBELET_DEVICE uint32_t escaping_lanes() const {
    return __ballot_sync(~0U, packing.escapes(number()));
  }
};

// Shares out the cells that are not all zeros among the warps. For each, calls start(cell) for a
// state, body(lane's code, state) for the cell's two halves, and finish(cell, state).
template <class Tile, class Start, class Body, class Finish>
CUBELET_DEVICE void each_cell_by_warp(Shape block, Start start, Body body, Finish finish) {
  using Layout = typename Tile::Layout;
  const uint8_t* classes = Tile::notes().classes;
  // Used cells crowd into a corner, so each warp's share is spread over the block.
  const auto cell_of = [](int turn) {
    return turn * Tile::kWarps + (Tile::warp() + 11 * turn) % Tile::kWarps;
  };
  const bool used =
      Tile::lane() < kBlockCells / Tile::kWarps && classes[cell_of(Tile::lane())] != 0;
  for (uint32_t left = __ballot_sync(~0U, used); left != 0; left &= left - 1) {
    const int cell = cell_of(__ffs(static_cast<int>(left)) - 1);
    const Shape corner = cell_corner(cell);
    const Shape shape = cell_shape(block, cell);
    const int count = shape.z * shape.y * shape.x;
    const auto* first = Tile::tile() + Layout::at(corner.z, corner.y, corner.x);
    auto state = start(cell);
    CUBELET_UNROLL
    for (int half = 0; half < 2; ++half) {
      const int i = 32 * half + Tile::lane();
      int at = Layout::at(i >> 4, i >> 2 & 3, i & 3);
      if (count < kCellValues)
        at = Layout::at(i / shape.x / shape.y, i / shape.x % shape.y, i % shape.x);
      body(LaneCode<typename Tile::Real>{packing_of(classes[cell]), count, i,
                                         i < count ? as_code(first[at]) : 0},
           state);
    }
    finish(cell, state);
  }
  Tile::wait();
}

// Where a cell's next parts go.
struct CellCursor {
  int symbol;
  int low;
  int sign;
  int escape;
};

// Signs are gathered in `sign_words`, in shared memory.
template <class Tile, class Real>
CUBELET_DEVICE void write_codes(LaneCode<Real> own, CellCursor& cursor, uint32_t* sign_words) {
  const auto piece = [](int index) {
    return Tile::shared().arena.memory + Tile::shared().packed[index].start;
  };
  const Packing packing = own.packing;
  const uint32_t earlier_lanes = (1U << Tile::lane()) - 1;
  const bool inside = own.index < own.count;

  const int bit = own.index * packing.width;
  auto symbols = static_cast<uint32_t>(min<WordFor<Real>>(own.number(), packing.top()))
                 << (bit & 7);
  for (int span = 1; span * packing.width < 8; span *= 2)
    symbols |= __shfl_xor_sync(~0U, symbols, span);
  if (inside && (bit & 7) == 0)
    piece(packing.stream)[cursor.symbol + (bit >> 3)] = static_cast<std::byte>(symbols);

  for (int plane = 0; plane < packing.shift; ++plane) {
    const uint32_t bits = __ballot_sync(~0U, (zigzag(own.code) >> plane & 1) != 0);
    if (inside && (own.index & 7) == 0) {
      piece(kLowPiece)[cursor.low + plane * divide_up(own.count, 8) + (own.index >> 3)] =
          static_cast<std::byte>(bits >> Tile::lane());
    }
  }

  const uint32_t signed_lanes = own.signed_lanes();
  const int sign = cursor.sign + __popc(signed_lanes & earlier_lanes);
  if (own.code < 0 && !packing.dense()) atomicOr(sign_words + (sign >> 5), 1U << (sign & 31));
  cursor.sign += __popc(signed_lanes);

  const uint32_t escaping_lanes = own.escaping_lanes();
  if (packing.escapes(own.number())) {
    reinterpret_cast<WordFor<Real>*>(
        piece(kEscapePiece))[cursor.escape + __popc(escaping_lanes & earlier_lanes)] =
        own.number() - packing.top();
  }
  cursor.escape += __popc(escaping_lanes);
}

// Leaves the pieces' extents in shared().packed.
template <class Tile>
__device__ __noinline__ void pack_cells(Shape shape) {
  using Code = LaneCode<typename Tile::Real>;
  auto* cursors = reinterpret_cast<CellCursor*>(Tile::notes().reals);
  uint32_t* sign_words = Tile::notes().words;
  for (int i = Tile::thread(); i < kBlockRows; i += Tile::kThreads) sign_words[i] = 0;
  each_cell_by_warp<Tile>(
      shape, [](int) { return CellCursor{}; },
      [](Code own, CellCursor& counts) {
        counts.sign += __popc(own.signed_lanes());
        counts.escape += __popc(own.escaping_lanes());
      },
      [=](int cell, CellCursor counts) {
        if (Tile::is_first_lane()) cursors[cell] = counts;
      });
  const Cell<Tile> cell(shape);
  const CellCursor counts = cell.count > 0 ? cursors[Tile::thread()] : CellCursor{};
  const Places<Tile> places(cell, counts.sign, counts.escape);
  if (cell.count > 0) {
    cursors[Tile::thread()] = {places.symbol_start(), places.low_start(), places.sign_start(),
                               places.escape_start()};
  }

  Extent own;  // of the piece with this thread's number
  int size_bytes = 0;
  CUBELET_UNROLL
  for (int piece = 0; piece < kCorrectionPiece; ++piece) {
    if (piece == Tile::thread())
      own = {uint64_t{1} * size_bytes, uint64_t{1} * places.size_bytes(piece)};
    size_bytes += divide_up(places.size_bytes(piece), 8) * 8;
  }
  const Extent all = allocate_extent<Tile>(size_bytes);
  Extent* packed = Tile::shared().packed;
  Tile::items(kCorrectionPiece, [&](int piece) {
    packed[piece] = {all.start + own.start, own.size_bytes};
  });
  if (extent_address<Tile>(all) == nullptr) return;

  std::byte* arena = Tile::shared().arena.memory;
  each_cell_by_warp<Tile>(
      shape, [=](int index) { return cursors[index]; },
      [=](Code own, CellCursor& cursor) { write_codes<Tile>(own, cursor, sign_words); },
      [](int, CellCursor) {});
  auto* sign_piece = reinterpret_cast<uint32_t*>(arena + packed[kSignPiece].start);
  Tile::items(divide_up(places.size_bytes(kSignPiece), 4),
              [=](int i) { sign_piece[i] = sign_words[i]; });
}

}  // namespace cubelet::cuda
