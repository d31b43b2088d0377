// Decodes one block. Beside what team.hpp lists, the Team has:
//
//   unpack(shape, code, arena)     the cells' codes into tile(), by notes().classes
//   wavelet<kInverse>(shape)       in tile()
//   tensor<kInverse>(shape, used, bases)    likewise; tile() is zero outside the corner `used`
#pragma once

#include "core/bound_check.hpp"
#include "core/difference.hpp"
#include "core/interpolate.hpp"
#include "core/quantiser.hpp"
#include "core/tile_io.hpp"

namespace cubelet {

// The three bases of a block, by axis.
template <class Real>
struct BlockBases {
  const Basis<Real>* table;
  const int* index;

  template <bool kInverse>
  [[nodiscard]] CUBELET_HOST_DEVICE const Real* matrix(int axis) const {
    const Basis<Real>& basis = table[index[axis]];
    return kInverse ? basis.synthesis[0] : basis.analysis[0];
  }
};

// The corner of the block that holds every cell which is not all zeros.
template <class Team>
CUBELET_HOST_DEVICE Shape used_corner(Team& team, Shape shape) {
  const uint8_t* classes = team.notes().classes;
  uint32_t used = 0;  // a byte for each axis, and in it a bit for each layer of cells
  team.items(kBlockCells, [&](int cell) {
    const uint32_t layers = 0x10000U << (cell >> 6) | 0x100U << (cell >> 3 & 7) | 1U << (cell & 7);
    used |= classes[cell] != 0 ? layers : 0;
  });
  used = team.any_bits(used);
  const auto reach = [](uint32_t layers, int length) {
    const int last = coarse_log2(static_cast<float>((layers & 0xff) * 2 + 1)) / kLogOne;
    return min(last * kCellEdge, length);
  };
  return {reach(used >> 16, shape.z), reach(used >> 8, shape.y), reach(used, shape.x)};
}

// Codes in tile() become work values, or, in the exact mode, integers.
template <class Team>
CUBELET_HOST_DEVICE void reconstruct(Team& team, Shape shape, const BlockHeader& header,
                                     BlockBases<typename Team::Real> bases) {
  using Real = typename Team::Real;
  if (header.mode == Mode::kInterpolate) {
    interpolate_inverse(team, shape);
  } else if (header.mode == Mode::kDifference) {
    undo_differences(team, shape, header.taps);
    if (header.exact) return;
    team.each(whole_block(), [tile = team.tile()](int z, int y, int x) {
      Real& slot = tile[Team::Layout::at(z, y, x)];
      slot = Real{2} * static_cast<Real>(as_code(slot));
    });
  } else {
    dequantise(team, header.step);
    if (header.mode == Mode::kWavelet) {
      team.template wavelet<true>(shape);
    } else {
      team.template tensor<true>(shape, used_corner(team, shape), bases);
    }
  }
}

// The stream layer has checked that every piece is whole and every position inside the block.
template <class Team>
CUBELET_HOST_DEVICE void decode_block(Team& team, const BlockJob& job, const ValueMap& map,
                                      const Basis<typename Team::Real>* bases,
                                      const BlockCode& code, const std::byte* arena) {
  using Real = typename Team::Real;
  const View values = job.values;
  const Shape shape = values.shape;
  const BlockHeader& header = code.header;
  if (header.mode == Mode::kConstant) {
    store_constant(team, values, header.pattern);
    return;
  }

  BlockNotes& notes = team.notes();
  const PieceView<uint32_t> mask(arena, code.pieces[kMaskPiece]);
  const PieceView<uint32_t> negative(arena, code.pieces[kNegativePiece]);
  team.items(kBlockRows, [&](int row) {
    const int stored = (row & 31) < shape.y ? (row >> 5) * shape.y + (row & 31) : kBlockRows;
    notes.mask[row] = stored < mask.count ? mask.entries[stored] : 0;
    notes.negative[row] = stored < negative.count ? negative.entries[stored] : 0;
  });
  team.items(kBlockCells, [&](int cell) { notes.classes[cell] = code.classes[cell]; });
  team.unpack(shape, code, arena);
  reconstruct(team, shape, header, {bases, job.basis_index});

  if (header.exact) {
    store_exact(team, values, header);
  } else {
    const PieceView<Correction> corrections(arena, code.pieces[kCorrectionPiece]);
    team.items(corrections.count, [=, tile = team.tile()](int i) {
      const Correction correction = corrections.entries[i];
      Real& slot = tile[Team::Layout::at(correction.position)];
      slot = corrected(slot, static_cast<Real>(correction.steps));
    });
    store_work(team, values, header, map);
  }
  if (header.masked) store_missing(team, values, header.pattern);
  const PieceView<ExactValue> exact(arena, code.pieces[kExactPiece]);
  team.items(exact.count, [=](int i) {
    const auto [z, y, x] = place_of(static_cast<int>(exact.entries[i].position));
    AnyConverter<Real>::write(values, z, y, x, exact.entries[i].bits);
  });
}

}  // namespace cubelet
