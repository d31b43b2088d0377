// Between the codes of a tile and the packed pieces of its block. Thread c owns cell c, and finds
// its place in each piece by a prefix sum.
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

  [[nodiscard]] CUBELET_DEVICE bool escapes(uint64_t number) const {
    return number >= static_cast<uint64_t>(packing.top()) && packing.width > 1;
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

// Low bits first. Fields do not straddle bytes.
class ByteSink {
 public:
  CUBELET_DEVICE explicit ByteSink(std::byte* out) : out_(out) {}

  CUBELET_DEVICE void put(uint32_t field, int width) {
    pending_ |= field << filled_;
    filled_ += width;
    if (filled_ == 8) end_byte();
  }
  CUBELET_DEVICE void end_byte() {
    if (filled_ > 0) *out_++ = static_cast<std::byte>(pending_);
    pending_ = 0;
    filled_ = 0;
  }

 private:
  std::byte* out_;
  uint32_t pending_ = 0;
  int filled_ = 0;
};

CUBELET_DEVICE uint32_t field_at(const std::byte* bytes, int index, int width) {
  const int bit = index * width;
  return __ldg(reinterpret_cast<const uint8_t*>(bytes) + (bit >> 3)) >> (bit & 7) &
         ((1U << width) - 1);
}

// Leaves the pieces' extents in shared().packed.
template <class Tile>
__device__ __noinline__ void pack_cells(Shape shape) {
  using Real = typename Tile::Real;
  using Word = WordFor<Real>;
  const Cell<Tile> cell(shape);
  const Packing packing = cell.packing;
  const auto number_of = [=](Real slot) -> Word {
    const auto code = as_code(slot);
    return packing.dense() ? zigzag(code) >> packing.shift
                           : (code < 0 ? 0 - static_cast<Word>(code) : code);
  };
  uint64_t signs = 0;
  uint32_t sign_count = 0;
  uint32_t escape_count = 0;
  cell.each([&](int, Real slot) {
    escape_count += cell.escapes(number_of(slot)) ? 1 : 0;
    if (packing.dense() || as_code(slot) == 0) return;
    signs |= uint64_t{as_code(slot) < 0} << sign_count++;
  });
  uint32_t* sign_words = Tile::notes().words;
  Tile::items(kBlockRows + 2, [=](int i) { sign_words[i] = 0; });
  const Places<Tile> places(cell, sign_count, escape_count);
  if (signs != 0) {
    uint32_t* word = sign_words + (places.sign_start() >> 5);
    const int skip = places.sign_start() & 31;
    atomicOr(word, static_cast<uint32_t>(signs << skip));
    atomicOr(word + 1, static_cast<uint32_t>(signs >> (32 - skip)));
    atomicOr(word + 2, static_cast<uint32_t>(signs >> 32 >> (32 - skip)));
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
  ByteSink symbols(arena + packed[packing.stream].start + places.symbol_start());
  Word* escape =
      reinterpret_cast<Word*>(arena + packed[kEscapePiece].start) + places.escape_start();
  cell.each([&](int, Real slot) {
    const Word number = number_of(slot);
    symbols.put(static_cast<uint32_t>(lesser<Word>(number, packing.top())), packing.width);
    if (cell.escapes(number)) *escape++ = number - packing.top();
  });
  symbols.end_byte();
  ByteSink low(arena + packed[kLowPiece].start + places.low_start());
  for (int plane = 0; plane < packing.shift; ++plane) {
    cell.each([&](int, Real slot) { low.put(zigzag(as_code(slot)) >> plane & 1, 1); });
    low.end_byte();
  }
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
    counts += (symbol != 0 && !packing.dense() ? 1 : 0) + (cell.escapes(symbol) ? 0x10000 : 0);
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
    Word number = symbol + (cell.escapes(symbol) ? *escape++ : 0);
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
