// From a block's codes to its packed pieces.
#pragma once

#include "cuda/cell_groups.cuh"

namespace cubelet::cuda {

// The numbers that a group's symbols and escapes stand for.
template <class Code>
struct GroupNumbers {
  using Word = std::make_unsigned_t<Code>;
  Code codes[kGroupValues] = {};

  CUBELET_DEVICE GroupNumbers(const CellGroup& group, const Code* all) {
    struct alignas(16) Row {
      Code of[kCellEdge];
    };
    if (group.count == 0) return;
    if (!group.is_in_whole_cell()) {
      group.each<PlainLayout>([&](int i, int place) { codes[i] = all[place]; });
      return;
    }
    const auto* first = reinterpret_cast<const Row*>(all + group.first_row<PlainLayout>());
    const Row rows[2] = {first[0], first[kEdge / kCellEdge]};
    CUBELET_UNROLL
    for (int i = 0; i < kGroupValues; ++i) codes[i] = rows[i >> 2].of[i & 3];
  }

  [[nodiscard]] CUBELET_DEVICE Word number(Packing packing, int i) const {
    return packing.dense() ? zigzag(codes[i]) >> packing.shift
                           : (codes[i] < 0 ? 0 - static_cast<Word>(codes[i]) : codes[i]);
  }
  [[nodiscard]] CUBELET_DEVICE uint32_t extras(Packing packing) const {
    uint32_t sum = 0;
    CUBELET_UNROLL
    for (int i = 0; i < kGroupValues; ++i) {
      sum += (packing.escapes(number(packing, i)) ? 0x10000 : 0) +
             (!packing.dense() && codes[i] != 0 ? 1 : 0);
    }
    return sum;
  }
};

// Eight fields of up to 8 bits, of which the first `count` are stored.
template <class Field>
CUBELET_DEVICE void store_fields(uint8_t* out, int width, int count, Field field) {
  uint32_t halves[2] = {};
  CUBELET_UNROLL
  for (int i = 0; i < kGroupValues; ++i) halves[i >> 2] |= field(i) << width * (i & 3);
  uint64_t word = halves[0] | uint64_t{halves[1]} << 4 * width;
  const int size = (count * width + 7) >> 3;
  const auto misalignment = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(out));
  if (size == 8 && (misalignment & 7) == 0) {
    *reinterpret_cast<uint64_t*>(out) = word;
  } else if (size == 4 && (misalignment & 3) == 0) {
    *reinterpret_cast<uint32_t*>(out) = static_cast<uint32_t>(word);
  } else {
    CUBELET_NO_UNROLL
    for (int i = 0; i < size; ++i, word >>= 8) out[i] = static_cast<uint8_t>(word);
  }
}

template <class Tile, class Code>
__device__ __noinline__ bool pack_cells(Shape shape, const Code* codes, uint32_t* large) {
  using Word = std::make_unsigned_t<Code>;
  __builtin_assume(__isGlobal(codes));
  BlockCode& code = Tile::desk().code;
  CellPlaces& places = cell_places<Tile>();
  uint32_t* signs = Tile::notes().words + kBlockRows;
  for (int i = Tile::thread(); i < kBlockRows; i += Tile::kThreads) large[i] = signs[i] = 0;
#pragma unroll 2
  for (int index = Tile::thread(); index < kBlockGroups; index += Tile::kThreads) {
    const CellGroup group(shape, code.classes, index);
    uint32_t extras = 0;
    if (__any_sync(kAllLanes, group.kind != 0)) {
      extras = sum_through_lane<8>(GroupNumbers<Code>(group, codes).extras(group.packing));
    }
    if (group.ordinal == 7) places.extras[group.cell] = extras;
  }
  const uint32_t all_extras = place_extras<Tile>();
  place_symbols<Tile>(shape, code.classes);
  bool lacks_room = false;
  if (const int i = Tile::thread(); i <= kEscapePiece + 2) {
    const int piece = i <= kEscapePiece ? i : (i == kEscapePiece + 1 ? kLowPiece : kSignPiece);
    const uint32_t size = piece == kEscapePiece ? all_extras >> 16
                          : piece == kSignPiece ? divide_up(all_extras & 0xffff, 8U)
                                                : places.sizes[min(i, kClassStreams)];
    code.pieces[piece] = {Tile::desk().pool.template take<uint8_t>(size), size};
    lacks_room = code.pieces[piece].data == nullptr;
  }
  if (__syncthreads_or(lacks_room) != 0) return false;

  bool has_large = false;
  CUBELET_NO_UNROLL
  for (int index = Tile::thread(); index < kBlockGroups; index += Tile::kThreads) {
    const CellGroup group(shape, code.classes, index);
    if (!__any_sync(kAllLanes, group.kind != 0)) continue;
    const Packing packing = group.packing;
    const GroupNumbers<Code> own(group, codes);
    const uint32_t extras = own.extras(packing);
    const uint32_t before = places.extras[group.cell] + sum_through_lane<8>(extras) - extras;
    if (group.count == 0) continue;
    const auto top = static_cast<Word>(packing.top());
    store_fields(code.pieces[packing.stream].data + places.symbols[group.cell] +
                     group.ordinal * packing.width,
                 packing.width, group.count,
                 [&](int i) { return static_cast<uint32_t>(min(own.number(packing, i), top)); });
    uint8_t* low = code.pieces[kLowPiece].data + places.lows[group.cell];
    for (int done = 0; done < packing.shift; done += 8, low += group.cell_values) {
      const int width = min(packing.shift - done, 8);
      store_fields(low + group.ordinal * width, width, group.count, [&](int i) {
        return static_cast<uint32_t>(zigzag(own.codes[i]) >> done) & ((1U << width) - 1);
      });
    }
    if ((extras & 0xffff) != 0) {
      uint32_t bits = 0;
      CUBELET_UNROLL
      for (int i = kGroupValues - 1; i >= 0; --i)
        bits = own.codes[i] == 0 ? bits : 2 * bits + (own.codes[i] < 0 ? 1 : 0);
      put_field(signs, before & 0xffff, bits);
    }
    if (extras >> 16 == 0) continue;
    uint8_t* escapes = code.pieces[kEscapePiece].data + (before >> 16);
    uint32_t too_large = 0;
    CUBELET_UNROLL
    for (int i = 0; i < kGroupValues; ++i) {
      const Word number = own.number(packing, i);
      if (number < top) continue;
      *escapes++ = static_cast<uint8_t>(min<Word>(number - top, kLargestEscape));
      too_large |= (number - top > kLargestEscape ? 1U : 0U) << i;
    }
    if (too_large == 0) continue;
    has_large = true;
    group.each<PlainLayout>([&](int i, int place) {
      atomicOr(large + (place >> 5), (too_large >> i & 1) << (place & 31));
    });
  }
  has_large = __syncthreads_or(has_large) != 0;
  const Span piece = code.pieces[kSignPiece];
  Tile::items(static_cast<int>(divide_up(piece.size, 4U)),
              [&](int i) { reinterpret_cast<uint32_t*>(piece.data)[i] = signs[i]; });
  return has_large;
}

}  // namespace cubelet::cuda
