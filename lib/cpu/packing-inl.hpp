// Between the codes of a tile and the packed pieces of its block, a cell at a time.
#if defined(CUBELET_CPU_PACKING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUBELET_CPU_PACKING_INL
#undef CUBELET_CPU_PACKING_INL
#else
#define CUBELET_CPU_PACKING_INL
#endif

#include "bitstream/bits.hpp"
#include "core/cells.hpp"
#include "cpu/loops.hpp"
#include "cpu/vector-inl.hpp"
#include "cpu/workspace.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

// The bits of `word` that `mask` selects, moved down together; and the reverse.
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2
inline uint64_t gather_bits(uint64_t word, uint64_t mask) { return _pext_u64(word, mask); }
inline uint64_t scatter_bits(uint64_t bits, uint64_t mask) { return _pdep_u64(bits, mask); }
#else
inline uint64_t gather_bits(uint64_t word, uint64_t mask) {
  uint64_t bits = 0;
  for (int i = 0; mask != 0; mask &= mask - 1, ++i) bits |= (word >> trailing_zeros(mask) & 1) << i;
  return bits;
}
inline uint64_t scatter_bits(uint64_t bits, uint64_t mask) {
  uint64_t word = 0;
  for (; mask != 0; mask &= mask - 1, bits >>= 1) word |= (bits & 1) << trailing_zeros(mask);
  return word;
}
#endif

inline constexpr uint64_t kEveryByte = 0x0101010101010101;

// A bit for each of a cell's bytes that equals `value`.
inline uint64_t where_equal(const uint8_t* bytes, int value) {
  const hn::CappedTag<uint8_t, kCellValues> d;
  uint64_t bits = 0;
  for (size_t i = 0; i < kCellValues; i += hn::Lanes(d)) {
    uint8_t part[8] = {};
    hn::StoreMaskBits(d, hn::Eq(hn::Load(d, bytes + i), hn::Set(d, static_cast<uint8_t>(value))),
                      part);
    bits |= load_word(part) << i;
  }
  return bits;
}

// Calls move(place in the tile, index in the cell, count) for each row of a cell's codes.
template <class Move>
int for_cell_rows(Shape block, int cell, Move move) {
  const Shape corner = cell_corner(cell);
  const Shape shape = cell_shape(block, cell);
  const int first = Layout::at(corner.z, corner.y, corner.x);
  if (shape.count() == kCellValues) {
    CUBELET_UNROLL
    for (int i = 0; i < kColumnValues; ++i)
      move(first + Layout::at(i >> 2, i & 3, 0), i * kCellEdge, kCellEdge);
    return kCellValues;
  }
  int count = 0;
  Loops::each(shape, [&](int z, int y, int x) { move(first + Layout::at(z, y, x), count++, 1); });
  return count;
}

template <class Body>
void for_used_cells(const uint8_t* classes, Body body) {
  for (int row = 0; row < kCellRows; ++row) {
    if (is_empty_row(classes, row)) continue;
    for (int cell = row * kCellsAcross; cell < (row + 1) * kCellsAcross; ++cell) {
      if (classes[cell] != 0) body(cell, packing_of(classes[cell]));
    }
  }
}

template <class Real>
class CellPacker {
 public:
  using Word = WordFor<Real>;
  using Code = CodeFor<Real>;

  explicit CellPacker(PackBuffers& buffers) : signs_(buffers.streams[kSignPiece]) {
    for (int piece = 0; piece <= kSignPiece; ++piece) first_[piece] = buffers.streams[piece];
    first_[kLowPiece] = buffers.low;
    first_[kEscapePiece] = buffers.escapes;
    std::copy_n(first_, kCorrectionPiece, next_);
  }

  CUBELET_ENTRY_POINT void pack(const Real* tile, Shape shape, const uint8_t* classes) {
    for_used_cells(classes, [&](int cell, Packing packing) {
      const int count = for_cell_rows(shape, cell, [&](int place, int i, int length) {
        std::memcpy(codes_ + i, tile + place, length * sizeof(Real));
      });
      if (count < kCellValues) std::fill(codes_ + count, codes_ + kCellValues, 0);
      if (packing.dense()) {
        pack_dense(packing, count);
      } else {
        pack_sparse(packing);
      }
      next_[packing.stream] += packing.symbol_bytes(count);
    });
    next_[kSignPiece] += signs_.size_bytes();
  }

  [[nodiscard]] ByteSpan piece(int index) const { return {first_[index], next_[index]}; }

 private:
  // Leaves each number's symbol in symbols_, and writes the escapes.
  template <class Number>
  void make_symbols(Packing packing, Number number) {
    const auto top = static_cast<Word>(packing.top());
    Loops::lanes(kCellValues,
                 [&](int i) { symbols_[i] = static_cast<uint8_t>(min<Word>(number(i), top)); });
    if (!packing.has_escapes()) return;
    for (uint64_t left = where_equal(symbols_, packing.top()); left != 0; left &= left - 1) {
      const Word escape = number(trailing_zeros(left)) - top;
      std::memcpy(next_[kEscapePiece], &escape, sizeof escape);
      next_[kEscapePiece] += sizeof escape;
    }
  }

  void pack_dense(Packing packing, int count) {
    make_symbols(packing, [&](int i) { return zigzag(codes_[i]) >> packing.shift; });
    std::memcpy(next_[packing.stream], symbols_, kCellValues);
    for (int plane = 0; plane < packing.shift; ++plane) {
      if (plane % 8 == 0) {
        Loops::lanes(kCellValues, [&](int i) {
          symbols_[i] = static_cast<uint8_t>(zigzag(codes_[i]) >> plane);
        });
      }
      const auto bit = static_cast<uint8_t>(1 << plane % 8);
      Loops::lanes(kCellValues, [&](int i) { flags_[i] = symbols_[i] & bit; });
      store_word(next_[kLowPiece], where_equal(flags_, bit));
      next_[kLowPiece] += divide_up(count, 8);
    }
  }

  void pack_sparse(Packing packing) {
    make_symbols(packing, [&](int i) {
      return codes_[i] < 0 ? 0 - static_cast<Word>(codes_[i]) : codes_[i];
    });
    Loops::lanes(kCellValues, [&](int i) { flags_[i] = codes_[i] < 0 ? 1 : 0; });
    std::byte* out = next_[packing.stream];
    for (int i = 0; i < kCellValues; i += 8, out += packing.width) {
      store_word(out, gather_bits(load_word(symbols_ + i), kEveryByte * packing.top()));
    }
    const uint64_t signed_places = ~where_equal(symbols_, 0);
    const uint64_t signs = gather_bits(where_equal(flags_, 1), signed_places);
    const int count = count_ones(signed_places);
    signs_.put(signs & 0xffffffff, min(count, 32));
    if (count > 32) signs_.put(signs >> 32, count - 32);
  }

  alignas(64) Code codes_[kCellValues];
  alignas(64) uint8_t symbols_[kCellValues];
  alignas(64) uint8_t flags_[kCellValues];
  std::byte* first_[kCorrectionPiece];
  std::byte* next_[kCorrectionPiece];
  BitWriter signs_;
};

template <class Real>
class CellUnpacker {
 public:
  using Word = WordFor<Real>;

  CellUnpacker(const BlockCode& code, const std::byte* arena) {
    for (int piece = 0; piece < kCorrectionPiece; ++piece)
      next_[piece] = arena + code.pieces[piece].start;
  }

  CUBELET_ENTRY_POINT void unpack(Real* tile, Shape shape, const uint8_t* classes) {
    std::memset(tile, 0, Layout::kSize * sizeof(Real));
    for_used_cells(classes, [&](int cell, Packing packing) {
      const int count = cell_count(shape, cell);
      read_symbols(packing, count);
      if (packing.dense()) {
        finish_dense(packing, count);
      } else {
        finish_sparse();
      }
      for_cell_rows(shape, cell, [&](int place, int i, int length) {
        std::memcpy(tile + place, numbers_ + i, length * sizeof(Real));
      });
    });
  }

 private:
  void read_symbols(Packing packing, int count) {
    const std::byte* in = next_[packing.stream];
    next_[packing.stream] += packing.symbol_bytes(count);
    if (packing.dense()) {
      std::memcpy(symbols_, in, kCellValues);
    } else {
      for (int i = 0; i < kCellValues; i += 8, in += packing.width) {
        store_word(symbols_ + i, scatter_bits(load_word(in), kEveryByte * packing.top()));
      }
    }
    if (count < kCellValues) std::fill(symbols_ + count, symbols_ + kCellValues, 0);
    Loops::lanes(kCellValues, [&](int i) { numbers_[i] = symbols_[i]; });
    if (!packing.has_escapes()) return;
    for (uint64_t left = where_equal(symbols_, packing.top()); left != 0; left &= left - 1) {
      Word escape = 0;
      std::memcpy(&escape, next_[kEscapePiece], sizeof escape);
      next_[kEscapePiece] += sizeof escape;
      numbers_[trailing_zeros(left)] += escape;
    }
  }

  // Calls body(i, bit i of `bits`) for each place in a cell.
  template <class Body>
  static void for_bits(uint64_t bits, Body body) {
    CUBELET_UNROLL
    for (int half = 0; half < kCellValues; half += 32) {
      const auto part = static_cast<uint32_t>(bits >> half);
      Loops::lanes(32, [&](int i) { body(half + i, static_cast<Word>(part >> i & 1)); });
    }
  }

  void finish_dense(Packing packing, int count) {
    const int plane_bytes = divide_up(count, 8);
    for (int plane = packing.shift - 1; plane >= 0; --plane) {
      for_bits(load_word(next_[kLowPiece] + plane * plane_bytes),
               [&](int i, Word bit) { numbers_[i] = numbers_[i] * 2 + bit; });
    }
    next_[kLowPiece] += packing.low_bytes(count);
    Loops::lanes(kCellValues,
                 [&](int i) { numbers_[i] = static_cast<Word>(unzigzag(numbers_[i])); });
  }

  void finish_sparse() {
    const uint64_t signed_places = ~where_equal(symbols_, 0);
    const std::byte* in = next_[kSignPiece] + sign_index_ / 8;
    const int skip = sign_index_ % 8;
    const uint64_t signs = load_word(in) >> skip | load_word(in + 1) << (8 - skip);
    sign_index_ += count_ones(signed_places);
    for_bits(scatter_bits(signs, signed_places),
             [&](int i, Word bit) { numbers_[i] = (numbers_[i] ^ (0 - bit)) + bit; });
  }

  alignas(64) Word numbers_[kCellValues];
  alignas(64) uint8_t symbols_[kCellValues];
  const std::byte* next_[kCorrectionPiece];
  int sign_index_ = 0;
};

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
