// From a block's packed pieces to its codes, in the tile.
#pragma once

#include "cuda/cell_groups.cuh"

namespace cubelet::cuda {

// Eight fields of up to 8 bits, a byte each. Those past `count` are 0.
CUBELET_DEVICE uint64_t load_fields(const uint8_t* in, int width, int count) {
  __builtin_assume(__isGlobal(in));
  const uint64_t packed = low_bits(load_eight(in), width * count);
  if (width == 8) return packed;
  const auto spread = [=](uint32_t four) {
    const uint32_t pairs =
        (four & ((1U << 2 * width) - 1)) | (four >> 2 * width & ((1U << 2 * width) - 1)) << 16;
    const uint32_t mask = ((1U << width) - 1) * 0x10001;
    return (pairs & mask) | (pairs >> width & mask) << 8;
  };
  return spread(static_cast<uint32_t>(packed)) |
         uint64_t{spread(static_cast<uint32_t>(packed >> 4 * width))} << 32;
}

CUBELET_DEVICE uint32_t byte_of(uint64_t bytes, int i) {
  return __byte_perm(static_cast<uint32_t>(bytes >> 32 * (i >> 2)), 0, 0x4440 + (i & 3));
}

CUBELET_DEVICE int count_nonzero_bytes(uint64_t bytes) {
  constexpr uint64_t kLowSeven = 0x7f7f7f7f7f7f7f7f;
  return __popcll((((bytes & kLowSeven) + kLowSeven) | bytes) & ~kLowSeven);
}

CUBELET_DEVICE uint32_t count_extras(uint64_t symbols, Packing packing) {
  const int escapes = packing.has_escapes()
                          ? 8 - count_nonzero_bytes(symbols ^ 0x0101010101010101U * packing.top())
                          : 0;
  return escapes << 16 | (packing.dense() ? 0 : count_nonzero_bytes(symbols));
}

template <class Tile, class Real>
__device__ __noinline__ int unpack_cells(Shape shape, Real step) {
  using Word = WordFor<Real>;
  constexpr int kRounds = kBlockGroups / Tile::kThreads;
  const BlockCode& code = Tile::desk().code;
  CellPlaces& places = cell_places<Tile>();
  Real* tile = Tile::tile();
  if (shape.count() < kBlockValues) {
    Tile::each(whole_block(), [=](int z, int y, int x) { tile[Tile::Layout::at(z, y, x)] = 0; });
  }
  place_symbols<Tile>(shape, code.classes);
  uint64_t symbols[kRounds];
  CUBELET_UNROLL
  for (int round = 0; round < kRounds; ++round) {
    const CellGroup group(shape, code.classes, round * Tile::kThreads + Tile::thread());
    const Packing packing = group.packing;
    symbols[round] = group.count == 0 ? 0
                                      : load_fields(code.pieces[packing.stream].data +
                                                        places.symbols[group.cell] +
                                                        group.ordinal * packing.width,
                                                    packing.width, group.count);
  }
  uint32_t befores[kRounds];
  CUBELET_UNROLL
  for (int round = 0; round < kRounds; ++round) {
    const CellGroup group(shape, code.classes, round * Tile::kThreads + Tile::thread());
    const uint32_t own = count_extras(symbols[round], group.packing);
    const uint32_t through = sum_through_lane<8>(own);
    befores[round] = through - own;
    if (group.ordinal == 7) places.extras[group.cell] = through;
  }
  const uint32_t all_extras = place_extras<Tile>();
  const uint32_t sign_bytes = divide_up(all_extras & 0xffff, 8U);
  if (all_extras >> 16 != code.pieces[kEscapePiece].size ||
      sign_bytes > code.pieces[kSignPiece].size)
    return -1;

  CUBELET_UNROLL
  for (int round = 0; round < kRounds; ++round) {
    const CellGroup group(shape, code.classes, round * Tile::kThreads + Tile::thread());
    const Packing packing = group.packing;
    const uint32_t before = places.extras[group.cell] + befores[round];
    Word numbers[kGroupValues];
    CUBELET_UNROLL
    for (int i = 0; i < kGroupValues; ++i) numbers[i] = byte_of(symbols[round], i);
    if (count_extras(symbols[round], packing) >> 16 != 0) {
      const uint8_t* escapes = code.pieces[kEscapePiece].data + (before >> 16);
      CUBELET_UNROLL
      for (Word& number : numbers) {
        if (number == static_cast<Word>(packing.top())) number += *escapes++;
      }
    }
    if (packing.dense() && group.count > 0) {
      CUBELET_UNROLL
      for (Word& number : numbers) number <<= packing.shift;
      const uint8_t* low = code.pieces[kLowPiece].data + places.lows[group.cell];
      CUBELET_NO_UNROLL
      for (int done = 0; done < packing.shift; done += 8, low += group.cell_values) {
        const int width = min(packing.shift - done, 8);
        const uint64_t slice = load_fields(low + group.ordinal * width, width, group.count);
        CUBELET_UNROLL
        for (int i = 0; i < kGroupValues; ++i) numbers[i] |= Word{byte_of(slice, i)} << done;
      }
      CUBELET_UNROLL
      for (Word& number : numbers) number = static_cast<Word>(unzigzag(number));
    } else if (symbols[round] != 0) {
      auto signs =
          static_cast<uint32_t>(get_field(code.pieces[kSignPiece].data, before & 0xffff, 8));
      CUBELET_UNROLL
      for (Word& number : numbers) {
        number = (signs & 1) != 0 ? 0 - number : number;
        signs >>= number != 0 ? 1 : 0;
      }
    }
    group.each<typename Tile::Layout>([&](int i, int place) {
      tile[place] = step == 0 ? bit_cast<Real>(numbers[i])
                              : static_cast<Real>(static_cast<CodeFor<Real>>(numbers[i])) * step;
    });
  }
  Tile::wait();
  return static_cast<int>(sign_bytes);
}

}  // namespace cubelet::cuda
