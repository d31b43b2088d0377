// From a block's packed pieces to its codes, in the tile.
#pragma once

#include "cuda/cell_groups.cuh"

namespace cubelet::cuda {

// Eight fields of up to 8 bits, a byte each. Those past `count` are 0.
CUBELET_DEVICE uint64_t load_fields(const uint8_t* in, int width, int count) {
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

CUBELET_DEVICE Extras count_extras(uint64_t symbols, CellPacking packing) {
  const int escapes = packing.has_escapes()
                          ? 8 - count_nonzero_bytes(symbols ^ 0x0101010101010101U * packing.top())
                          : 0;
  return escapes << 16 | (packing.dense() ? 0 : count_nonzero_bytes(symbols));
}

template <class Tile, class Real>
__device__ __noinline__ int unpack_cells(Shape shape, Real step) {
  using Word = WordFor<Real>;
  using Share = CellShare<Tile>;
  const BlockCode& code = Tile::shared_state().code;
  Real* tile = Tile::tile();
  if (shape.count() < kBlockValues) {
    Tile::each(whole_block(), [=](int z, int y, int x) { tile[Tile::Layout::at(z, y, x)] = 0; });
  }
  const Share share(shape, code.classes);
  const CellPacking packing = share.packing;
  auto* room = reinterpret_cast<uint32_t*>(Tile::notes().reals);
  uint32_t counts[Share::kSizeWords];
  share.count_bytes(counts);
  typename Tile::Prefix sums[Share::kSizeWords];
  Tile::prefixes(counts, room, sums);
  const uint8_t* const first_symbols = share.symbols(code, sums);
  const uint8_t* const lows = Share::lows(code, sums);
  if (packing.shift > 0) prefetch(lows + Share::ordinal(0) * packing.shift);
  uint64_t symbols[Share::kGroups];
  CUBELET_UNROLL
  for (int group = 0; group < Share::kGroups; ++group) {
    symbols[group] = share.count(group) == 0
                         ? 0
                         : load_fields(first_symbols + Share::ordinal(group) * packing.width,
                                       packing.width, share.count(group));
  }
  Extras own_extras[1] = {};
  CUBELET_UNROLL
  for (const uint64_t eight : symbols) own_extras[0] += count_extras(eight, packing);
  typename Tile::Prefix extras[1];
  Tile::prefixes(own_extras, room + Share::kSizeWords * Tile::kWarps, extras);
  const uint32_t sign_bytes = divide_up(extras[0].total & 0xffff, 8U);
  if (extras[0].total >> 16 != code.pieces[kEscapePiece].size ||
      sign_bytes > code.pieces[kSignPiece].size)
    return -1;

  const uint8_t* const escapes = in_global(code.pieces[kEscapePiece].data);
  uint32_t escape_at = extras[0].before >> 16;
  std::conditional_t<Share::kGroups <= 4, uint32_t, uint64_t> signs = 0;
  if (const int count = static_cast<int>(own_extras[0] & 0xffff); count > 0)
    signs = get_field(in_global(code.pieces[kSignPiece].data), extras[0].before & 0xffff, count);
  CUBELET_UNROLL
  for (int group = 0; group < Share::kGroups; ++group) {
    Word numbers[kGroupValues];
    CUBELET_UNROLL
    for (int i = 0; i < kGroupValues; ++i) numbers[i] = byte_of(symbols[group], i);
    if (own_extras[0] >> 16 != 0) {
      CUBELET_UNROLL
      for (Word& number : numbers) {
        if (number == static_cast<Word>(packing.top())) number += escapes[escape_at++];
      }
    }
    if (packing.dense() && share.count(group) > 0) {
      CUBELET_UNROLL
      for (Word& number : numbers) number <<= packing.shift;
      const uint8_t* low = lows;
      CUBELET_NO_UNROLL
      for (int done = 0; done < packing.shift; done += 8, low += share.values) {
        const int width = min(packing.shift - done, 8);
        const uint64_t slice =
            load_fields(low + Share::ordinal(group) * width, width, share.count(group));
        CUBELET_UNROLL
        for (int i = 0; i < kGroupValues; ++i) numbers[i] |= Word{byte_of(slice, i)} << done;
      }
      CUBELET_UNROLL
      for (Word& number : numbers) number = static_cast<Word>(unzigzag(number));
    } else if (symbols[group] != 0) {
      CUBELET_UNROLL
      for (Word& number : numbers) {
        number = (signs & 1) != 0 ? 0 - number : number;
        signs >>= number != 0 ? 1 : 0;
      }
    }
    share.template each<typename Tile::Layout>(group, [&](int i, int place) {
      tile[place] = step == 0 ? bit_cast<Real>(numbers[i])
                              : static_cast<Real>(static_cast<CodeFor<Real>>(numbers[i])) * step;
    });
  }
  Tile::wait();
  return static_cast<int>(sign_bytes);
}

}  // namespace cubelet::cuda
