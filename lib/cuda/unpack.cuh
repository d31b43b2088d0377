// From the packed pieces of a block to the codes of its tile. Thread c unpacks cell c.
#pragma once

#include "cuda/places.cuh"

namespace cubelet::cuda {

CUBELET_DEVICE uint32_t field_at(const std::byte* bytes, int index, int width) {
  const int bit = index * width;
  return __ldg(reinterpret_cast<const uint8_t*>(bytes) + (bit >> 3)) >> (bit & 7) &
         ((1U << width) - 1);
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
    slot = bit_cast<Real>(Word{symbol});
  });
  const uint32_t before = Tile::prefix(counts).before;

  int sign = static_cast<int>(before & 0xffff);
  const std::byte* signs = arena + code.pieces[kSignPiece].start;
  const Word* escape =
      reinterpret_cast<const Word*>(arena + code.pieces[kEscapePiece].start) + (before >> 16);
  const std::byte* low = arena + code.pieces[kLowPiece].start + places.low_start();
  const int plane_bytes = divide_up(cell.count, 8);
  cell.each([&](int i, Real& slot) {
    const auto symbol = bit_cast<Word>(slot);
    Word number = symbol + (packing.escapes(symbol) ? *escape++ : 0);
    if (packing.dense()) {
      for (int plane = packing.shift - 1; plane >= 0; --plane) {
        number = number * 2 + field_at(low + plane * plane_bytes, i, 1);
      }
      slot = bit_cast<Real>(unzigzag(number));
    } else if (symbol != 0) {
      slot = bit_cast<Real>(field_at(signs, sign++, 1) != 0 ? 0 - number : number);
    }
  });
  Tile::wait();
}

}  // namespace cubelet::cuda
