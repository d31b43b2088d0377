// Between the codes of a tile and the packed pieces of its block, a cell at a time.
#if defined(CUBELET_CPU_PACKING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUBELET_CPU_PACKING_INL
#undef CUBELET_CPU_PACKING_INL
#else
#define CUBELET_CPU_PACKING_INL
#endif

#include "codec/bit_io.hpp"
#include "codec/blocks/cells.hpp"
#include "cpu/fields-inl.hpp"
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

// Most blocks are whole, and spare their cells the arithmetic.
inline int values_in_cell(Shape block, int cell) {
  return block.count() == kBlockValues ? kCellValues : cell_count(block, cell);
}

// Calls move(place in the tile, index in the cell, count) for each row of a cell's codes.
template <class Layout, class Move>
int for_cell_rows(Shape block, int cell, Move move) {
  const Shape corner = cell_corner(cell);
  const int first = Layout::at(corner.z, corner.y, corner.x);
  if (values_in_cell(block, cell) == kCellValues) {
    CUBELET_UNROLL
    for (int i = 0; i < kColumnValues; ++i)
      move(first + Layout::at(i >> 2, i & 3, 0), i * kCellEdge, kCellEdge);
    return kCellValues;
  }
  int count = 0;
  CpuLoops::each(cell_shape(block, cell),
                 [&](int z, int y, int x) { move(first + Layout::at(z, y, x), count++, 1); });
  return count;
}

template <class Body>
void for_used_rows(const uint8_t* classes, Body body) {
  for (int row = 0; row < kCellRows; ++row) {
    if (!is_empty_row(classes, row)) body(row);
  }
}

template <class Body>
void for_used_cells(const uint8_t* classes, int row, Body body) {
  for (int cell = row * kCellsAcross; cell < (row + 1) * kCellsAcross; ++cell) {
    if (classes[cell] != 0) body(cell, packing_of(classes[cell]));
  }
}

template <class Real>
class CellPacker {
 public:
  using Word = WordFor<Real>;
  using Code = CodeFor<Real>;

  CellPacker(PackBuffers& buffers, uint32_t* large)
      : buffers_(buffers),
        low_(buffers.low),
        signs_(buffers.streams[kEscapePiece + 1]),
        large_(large) {
    for (int piece = 0; piece <= kEscapePiece; ++piece) next_[piece] = buffers.streams[piece];
  }

  CUBELET_ENTRY_POINT void pack(const Code* codes, Shape shape, const uint8_t* classes) {
    // A row of cells is gathered first: a vector that is loaded just after its parts waits for
    // them.
    for_used_rows(classes, [&](int row) {
      for_used_cells(classes, row, [&](int cell, CellPacking) {
        Code* own = row_codes_[cell % kCellsAcross];
        const int count =
            for_cell_rows<PlainLayout>(shape, cell, [&](int place, int i, int length) {
              std::memcpy(own + i, codes + place, length * sizeof(Code));
            });
        if (count < kCellValues) std::fill(own + count, own + kCellValues, 0);
      });
      for_used_cells(classes, row, [&](int cell, CellPacking packing) {
        const Code* own = row_codes_[cell % kCellsAcross];
        const int count = values_in_cell(shape, cell);
        const uint64_t large =
            packing.dense() ? pack_dense(own, packing, count) : pack_sparse(own, packing);
        next_[packing.stream] += packing.symbol_bytes(count);
        if (large != 0) mark_large(shape, cell, large);
      });
    });
  }

  void move_to(const Pool& pool, BlockCode& code) {
    const auto move = [&](int piece, const uint8_t* first, ptrdiff_t size) {
      code.pieces[piece] = {pool.take<uint8_t>(size), static_cast<uint32_t>(size)};
      if (code.pieces[piece].data != nullptr) std::copy_n(first, size, code.pieces[piece].data);
    };
    for (int piece = 0; piece <= kEscapePiece; ++piece) {
      move(piece, buffers_.streams[piece], next_[piece] - buffers_.streams[piece]);
    }
    move(kLowPiece, buffers_.low, low_ - buffers_.low);
    const Span signs = signs_.finish();
    move(kSignPiece, signs.data, signs.size);
  }

  [[nodiscard]] bool has_large() const { return has_large_; }

 private:
  HWY_NOINLINE void mark_large(Shape shape, int cell, uint64_t large) {
    if (!has_large_) std::fill_n(large_, kBlockRows, 0);
    has_large_ = true;
    for_cell_rows<PlainLayout>(shape, cell, [&](int place, int i, int length) {
      large_[place >> 5] |= static_cast<uint32_t>(low_bits(large >> i, length)) << (place & 31);
    });
  }

  // Writes each number's symbol and escape, and returns a bit for each that is too large for them.
  template <class Number>
  uint64_t put_symbols(CellPacking packing, Number number) {
    const auto top = static_cast<Word>(packing.top());
    CpuLoops::lanes(kCellValues,
                    [&](int i) { symbols_[i] = static_cast<uint8_t>(min<Word>(number(i), top)); });
    uint64_t large = 0;
    for (uint64_t left = packing.has_escapes() ? where_equal(symbols_, packing.top()) : 0;
         left != 0; left &= left - 1) {
      const Word escape = number(trailing_zeros(left)) - top;
      *next_[kEscapePiece]++ = static_cast<uint8_t>(min<Word>(escape, kLargestEscape));
      large |= escape > kLargestEscape ? left & (0 - left) : 0;
    }
    return large;
  }

  uint64_t pack_dense(const Code* codes, CellPacking packing, int count) {
    const uint64_t large =
        put_symbols(packing, [&](int i) { return zigzag(codes[i]) >> packing.shift; });
    std::memcpy(next_[packing.stream], symbols_, kCellValues);
    for (int done = 0; done < packing.shift; done += 8) {
      const int width = min(packing.shift - done, 8);
      CpuLoops::lanes(kCellValues,
                      [&](int i) { symbols_[i] = static_cast<uint8_t>(zigzag(codes[i]) >> done); });
      squeeze(symbols_, width, low_);
      low_ += divide_up(count * width, 8);
    }
    return large;
  }

  uint64_t pack_sparse(const Code* codes, CellPacking packing) {
    const uint64_t large = put_symbols(
        packing, [&](int i) { return codes[i] < 0 ? 0 - static_cast<Word>(codes[i]) : codes[i]; });
    squeeze(symbols_, packing.width, next_[packing.stream]);
    const uint64_t signed_places = ~where_equal(symbols_, 0);
    signs_.bits(gather_bits(where_negative(codes), signed_places), count_ones(signed_places));
    return large;
  }

  alignas(64) Code row_codes_[kCellsAcross][kCellValues];
  alignas(64) uint8_t symbols_[kCellValues];
  PackBuffers& buffers_;
  uint8_t* next_[kEscapePiece + 1];
  uint8_t* low_;
  BitWriter signs_;
  uint32_t* large_;
  bool has_large_ = false;
};

template <class Real>
class CellUnpacker {
 public:
  using Word = WordFor<Real>;

  CellUnpacker(const BlockCode& code, Real step)
      : low_(code.pieces[kLowPiece].data),
        escapes_(code.pieces[kEscapePiece]),
        signs_(code.pieces[kSignPiece]),
        step_(step) {
    for (int piece = 0; piece < kClassStreams; ++piece) next_[piece] = code.pieces[piece].data;
  }

  CUBELET_ENTRY_POINT int unpack(Real* tile, Shape shape, const uint8_t* classes) {
    const bool is_whole = shape.count() == kBlockValues;
    CpuLoops::rows(kCellRows, [&](int row) {
      const uint64_t eight = load_eight(classes + row * kCellsAcross);
      if (!is_whole || has_zero_byte(eight)) clear_cell_row(tile, row);
      if (eight == 0) return;
      for_used_cells(classes, row, [&](int cell, CellPacking packing) {
        unpack_cell(tile, shape, cell, packing);
      });
    });
    const bool whole = escape_count_ == escapes_.size && signs_.fault() == nullptr;
    return whole ? static_cast<int>(signs_.used_bytes()) : -1;
  }

 private:
  static bool has_zero_byte(uint64_t word) {
    return ((word - 0x0101010101010101) & ~word & 0x8080808080808080) != 0;
  }

  static void clear_cell_row(Real* tile, int row) {
    const Shape corner = cell_corner(row * kCellsAcross);
    CpuLoops::rows(kCellEdge, [&](int z) {
      const hn::CappedTag<Real, kEdge> d;
      Real* first = tile + WorkspaceLayout::at(corner.z + z, corner.y, 0);
      CUBELET_UNROLL
      for (int i = 0; i < kCellEdge * kEdge; i += hn::MaxLanes(d))
        hn::Store(hn::Zero(d), d, first + i);
    });
  }

  void unpack_cell(Real* tile, Shape shape, int cell, CellPacking packing) {
    const int count = values_in_cell(shape, cell);
    alignas(64) uint32_t symbols[kCellValues];
    alignas(64) Word numbers[kCellValues];
    read_symbols(packing, count, symbols);
    if (packing.dense()) {
      finish_dense(packing, count, symbols, numbers);
    } else {
      finish_sparse(symbols, numbers);
    }
    if (step_ != 0) {
      CpuLoops::lanes(kCellValues, [&, step = step_](int i) {
        numbers[i] =
            bit_cast<Word>(static_cast<Real>(static_cast<CodeFor<Real>>(numbers[i])) * step);
      });
    }
    for_cell_rows<WorkspaceLayout>(shape, cell, [&](int place, int i, int length) {
      std::memcpy(tile + place, numbers + i, length * sizeof(Real));
    });
  }

  // With their escapes. Whole vectors are changed: one that is loaded after a store to a part of it
  // waits for that.
  void read_symbols(CellPacking packing, int count, uint32_t* symbols) {
    unsqueeze(next_[packing.stream], packing.width, symbols);
    next_[packing.stream] += packing.symbol_bytes(count);
    if (count < kCellValues)
      CpuLoops::lanes(kCellValues, [=](int i) { symbols[i] = i < count ? symbols[i] : 0; });
    for (uint64_t left = where_equal(symbols, packing.has_escapes() ? packing.top() : -1);
         left != 0; left &= left - 1, ++escape_count_) {
      const uint32_t escape = escape_count_ < escapes_.size ? escapes_.data[escape_count_] : 0;
      CpuLoops::lanes(kCellValues, [=, place = trailing_zeros(left)](int i) {
        symbols[i] += i == place ? escape : 0;
      });
    }
  }

  void finish_dense(CellPacking packing, int count, const uint32_t* symbols, Word* numbers) {
    CpuLoops::lanes(kCellValues, [=](int i) { numbers[i] = Word{symbols[i]} << packing.shift; });
    for (int done = 0; done < packing.shift; done += 8) {
      const int width = min(packing.shift - done, 8);
      alignas(64) uint32_t slices[kCellValues];
      unsqueeze(low_, width, slices);
      low_ += divide_up(count * width, 8);
      CpuLoops::lanes(kCellValues, [&](int i) { numbers[i] |= Word{slices[i]} << done; });
    }
    CpuLoops::lanes(kCellValues,
                    [=](int i) { numbers[i] = static_cast<Word>(unzigzag(numbers[i])); });
  }

  void finish_sparse(const uint32_t* symbols, Word* numbers) {
    const uint64_t signed_places = ~where_equal(symbols, 0);
    const uint64_t signs = scatter_bits(signs_.bits(0, count_ones(signed_places)), signed_places);
    CUBELET_UNROLL
    for (int half = 0; half < kCellValues; half += 32) {
      const auto part = static_cast<uint32_t>(signs >> half);
      CpuLoops::lanes(32, [=](int i) {
        const Word size = symbols[half + i];
        numbers[half + i] = has_bit(part, i) ? 0 - size : size;
      });
    }
  }

  const uint8_t* next_[kClassStreams];
  const uint8_t* low_;
  Span escapes_;
  uint32_t escape_count_ = 0;
  BitReader signs_;
  Real step_;
};

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
