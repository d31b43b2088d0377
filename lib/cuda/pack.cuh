// From a block's codes to its packed pieces.
#pragma once

#include "cuda/cell_groups.cuh"

namespace cubelet::cuda {

// The numbers that a group's symbols and escapes stand for.
template <class Tile>
struct GroupNumbers {
  using Word = WordFor<typename Tile::Real>;
  Word zigzags[kGroupValues] = {};
  Word numbers[kGroupValues];

  // `from` has the tile's layout. With a `step` it is the tile, and each code there is replaced by
  // what it stands for.
  CUBELET_DEVICE GroupNumbers(const CellShare<Tile>& share, int group,
                              const typename Tile::Real* from, typename Tile::Real step) {
    share.template each<typename Tile::Layout>(group, [&](int i, int place) {
      const auto code = as_code(from[place]);
      zigzags[i] = zigzag(code);
      if (step != 0) Tile::tile()[place] = static_cast<typename Tile::Real>(code) * step;
    });
    // A sparse cell has magnitudes.
    const Word odd = share.packing.dense() ? 0 : 1;
    const int shift = share.packing.shift + static_cast<int>(odd);
    CUBELET_UNROLL
    for (int i = 0; i < kGroupValues; ++i) numbers[i] = (zigzags[i] >> shift) + (zigzags[i] & odd);
  }

  [[nodiscard]] CUBELET_DEVICE Word used_bits() const {
    Word bits = 0;
    CUBELET_UNROLL
    for (const Word number : numbers) bits |= number;
    return bits;
  }
  [[nodiscard]] CUBELET_DEVICE Extras extras(CellPacking packing) const {
    Extras sum = 0;
    if (packing.escapes(used_bits())) {
      CUBELET_UNROLL
      for (const Word number : numbers)
        sum += number >= static_cast<Word>(packing.top()) ? 0x10000 : 0;
    }
    if (!packing.dense()) {
      CUBELET_UNROLL
      for (const Word number : numbers) sum += static_cast<Extras>(min<Word>(number, 1));
    }
    return sum;
  }
};

// Eight fields of up to 8 bits, of which the first `count` are stored.
template <class Field>
CUBELET_DEVICE void store_fields(uint8_t* out, int width, int count, Field field) {
  uint32_t halves[2] = {};
  const uint32_t base = 1U << width;
  CUBELET_UNROLL
  for (int i = kGroupValues - 1; i >= 0; --i) halves[i >> 2] = halves[i >> 2] * base + field(i);
  const uint64_t word = halves[0] | uint64_t{halves[1]} << 4 * width;
  const int size = (count * width + 7) >> 3;
  const auto misalignment = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(out));
  if (size == 8 && (misalignment & 7) == 0) {
    *reinterpret_cast<uint64_t*>(out) = word;
  } else if (size == 4 && (misalignment & 3) == 0) {
    *reinterpret_cast<uint32_t*>(out) = static_cast<uint32_t>(word);
  } else {
    CUBELET_UNROLL
    for (int i = 0; i < 8; ++i) {
      if (i == size) break;
      out[i] = static_cast<uint8_t>(word >> 8 * i);
    }
  }
}

// False if the pool is spent. `sums` are those of the sizes, and then of the extras.
template <class Tile>
CUBELET_DEVICE bool take_pieces(const typename Tile::Prefix* sums) {
  using Share = CellShare<Tile>;
  const Extras extras = sums[Share::kSizeWords].total;
  bool lacks_room = false;
  if (const int i = Tile::thread(); i <= kEscapePiece + 2) {
    const int piece = i <= kEscapePiece ? i : (i == kEscapePiece + 1 ? kLowPiece : kSignPiece);
    const uint32_t size = piece == kEscapePiece ? extras >> 16
                          : piece == kSignPiece ? divide_up(extras & 0xffff, 8U)
                          : piece == kLowPiece  ? sums[Share::kSizeWords - 1].total
                                                : Share::of_stream(sums, &Tile::Prefix::total, i);
    uint8_t* data = Tile::shared_state().pool.template take<uint8_t>(size);
    Tile::shared_state().code.pieces[piece] = {data, size};
    lacks_room = data == nullptr;
  }
  return __syncthreads_or(lacks_room) == 0;
}

template <class Tile, class Real>
__device__ __noinline__ bool pack_cells(Shape shape, CodeFor<Real>* codes, Real step,
                                        uint32_t* large) {
  using Word = WordFor<Real>;
  using Share = CellShare<Tile>;
  Tile team;
  const auto* spare = reinterpret_cast<const Real*>(in_global(codes));
  if (step == 0 && Tile::kInShared) restore_tile(team, shape, spare);
  const Real* from = step == 0 && !Tile::kInShared ? spare : Tile::tile();
  const BlockCode& code = Tile::shared_state().code;
  uint32_t* signs = Tile::notes().words + kBlockRows;
  for (int i = Tile::thread(); i < kBlockRows; i += Tile::kThreads) large[i] = signs[i] = 0;
  const Share share(shape, code.classes);
  const CellPacking packing = share.packing;
  uint32_t counts[Share::kSizeWords + 1] = {};
  share.count_bytes(counts);
  CUBELET_NO_UNROLL
  for (int group = 0; group < Share::kGroups && share.kind != 0; ++group)
    counts[Share::kSizeWords] += GroupNumbers<Tile>(share, group, from, 0).extras(packing);
  typename Tile::Prefix sums[Share::kSizeWords + 1];
  Tile::prefixes(counts, reinterpret_cast<uint32_t*>(Tile::notes().reals), sums);
  if (!take_pieces<Tile>(sums)) return false;

  uint8_t* const symbols = share.symbols(code, sums);
  uint8_t* const lows = Share::lows(code, sums);
  uint8_t* const escapes = in_global(code.pieces[kEscapePiece].data);
  uint32_t escape_at = sums[Share::kSizeWords].before >> 16;
  uint32_t sign_at = sums[Share::kSizeWords].before & 0xffff;
  const auto top = static_cast<Word>(packing.top());
  bool has_large = false;
  CUBELET_NO_UNROLL
  for (int group = 0; group < Share::kGroups && share.count(group) > 0; ++group) {
    const GroupNumbers<Tile> own(share, group, from, step);
    const int ordinal = Share::ordinal(group);
    store_fields(symbols + ordinal * packing.width, packing.width, share.count(group),
                 [&](int i) { return static_cast<uint32_t>(min(own.numbers[i], top)); });
    uint8_t* low = lows;
    CUBELET_NO_UNROLL
    for (int done = 0; done < packing.shift; done += 8, low += share.values) {
      const int width = min(packing.shift - done, 8);
      store_fields(low + ordinal * width, width, share.count(group), [&](int i) {
        return static_cast<uint32_t>(own.zigzags[i] >> done) & ((1U << width) - 1);
      });
    }
    if (!packing.dense() && own.used_bits() != 0) {
      uint32_t bits = 1;  // which ends just above the signs
      CUBELET_UNROLL
      for (int i = kGroupValues - 1; i >= 0; --i)
        bits = own.zigzags[i] == 0 ? bits : 2 * bits + static_cast<uint32_t>(own.zigzags[i] & 1);
      const int count = bit_length(bits) - 1;
      put_field(signs, sign_at, bits - (1U << count));
      sign_at += count;
    }
    if (!packing.escapes(own.used_bits())) continue;
    CUBELET_UNROLL
    for (const Word number : own.numbers) {
      if (number >= top)
        escapes[escape_at++] = static_cast<uint8_t>(min<Word>(number - top, kLargestEscape));
    }
    if (own.used_bits() <= top + kLargestEscape) continue;
    share.template each<PlainLayout>(group, [&](int i, int place) {
      if (own.numbers[i] <= top + kLargestEscape) return;
      has_large = true;
      codes[place] = static_cast<CodeFor<Real>>(unzigzag(own.zigzags[i]));
      atomicOr(large + (place >> 5), 1U << (place & 31));
    });
  }
  has_large = __syncthreads_or(has_large) != 0;
  const Span piece = code.pieces[kSignPiece];
  Tile::items(static_cast<int>(divide_up(piece.size, 4U)),
              [&](int i) { reinterpret_cast<uint32_t*>(piece.data)[i] = signs[i]; });
  return has_large;
}

}  // namespace cubelet::cuda
