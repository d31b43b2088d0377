// Between the codes of a tile and the packed pieces of its block. Thread c finds the place of
// cell c in each piece by a prefix sum. It also unpacks that cell; packing takes a warp a cell.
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

CUBELET_DEVICE uint32_t field_at(const std::byte* bytes, int index, int width) {
  const int bit = index * width;
  return __ldg(reinterpret_cast<const uint8_t*>(bytes) + (bit >> 3)) >> (bit & 7) &
         ((1U << width) - 1);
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
  auto symbols = static_cast<uint32_t>(lesser<WordFor<Real>>(own.number(), packing.top()))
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

template <class Tile>
__device__ __noinline__ void unpack_cells(Shape shape, const BlockCode& code,
                                          const std::byte* arena) {
  using Real = typename Tile::Real;
  using Word = WordFor<Real>;
  Tile tile;
  clear_tile(tile, Tile::tile());
  const Cell<Tile> cell(shape);
  const Packing packing = cell.packing;
  const Places<Tile> places(cell, 0, 0);
  const std::byte* symbols = arena + code.pieces[packing.stream].start + places.symbol_start();
  uint32_t counts = 0;  // signs in the low half, escapes in the high
  cell.each([&](int i, Real& slot) {
    const uint32_t symbol = field_at(symbols, i, packing.width);
    counts += (symbol != 0 && !packing.dense() ? 1 : 0) + (packing.escapes(symbol) ? 0x10000 : 0);
    slot = same_bits<Real>(Word{symbol});
  });
  const uint32_t before = Tile::prefix(counts).before;

  int sign = static_cast<int>(before & 0xffff);
  const std::byte* signs = arena + code.pieces[kSignPiece].start;
  const Word* escape =
      reinterpret_cast<const Word*>(arena + code.pieces[kEscapePiece].start) + (before >> 16);
  const std::byte* low = arena + code.pieces[kLowPiece].start + places.low_start();
  const int plane_bytes = divide_up(cell.count, 8);
  cell.each([&](int i, Real& slot) {
    const auto symbol = same_bits<Word>(slot);
    Word number = symbol + (packing.escapes(symbol) ? *escape++ : 0);
    if (packing.dense()) {
      for (int plane = packing.shift - 1; plane >= 0; --plane) {
        number = number * 2 + field_at(low + plane * plane_bytes, i, 1);
      }
      slot = same_bits<Real>(unzigzag(number));
    } else if (symbol != 0) {
      slot = same_bits<Real>(field_at(signs, sign++, 1) != 0 ? 0 - number : number);
    }
  });
  Tile::wait();
}

}  // namespace cubelet::cuda
