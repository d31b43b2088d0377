#include "codec/v1/v1_transforms.hpp"

#include <algorithm>

#include "codec/v1/v1_dispatch.hpp"

namespace cubelet::v1 {
namespace {

// The lines along one axis that share a place on the first of the other two. They are laid side by
// side, so that a loop over `at[i]` takes sample i of each.
template <class T>
class Sheet {
 public:
  CUBELET_HOST_DEVICE Sheet(Shape corner, int axis)
      : length(corner[axis]),
        layers(axis == 0 ? corner.y : corner.z),
        lanes(axis == 2 ? corner.y : corner.x),
        axis_(axis) {}

  // With `split`, the first half of each line goes to the even places and the rest to the odd.
  CUBELET_HOST_DEVICE void load(const T* tile, int layer, bool split) {
    for (int i = 0; i < length; ++i) {
      const T* from = tile + start(layer, split ? i / 2 + i % 2 * ((length + 1) / 2) : i);
      if (axis_ == 2) {
        for (int lane = 0; lane < lanes; ++lane) at[i][lane] = from[lane * kEdge];
      } else {
        std::memcpy(at[i], from, sizeof at[i]);
      }
    }
  }

  CUBELET_HOST_DEVICE void store(T* tile, int layer) const {
    for (int i = 0; i < length; ++i) {
      T* to = tile + start(layer, i);
      if (axis_ == 2) {
        for (int lane = 0; lane < lanes; ++lane) to[lane * kEdge] = at[i][lane];
      } else if (lanes == kEdge) {
        std::memcpy(to, at[i], sizeof at[i]);
      } else {
        std::copy_n(at[i], lanes, to);
      }
    }
  }

  alignas(64) T at[kEdge][kEdge] = {};
  const int length, layers, lanes;

 private:
  [[nodiscard]] CUBELET_HOST_DEVICE int start(int layer, int i) const {
    return axis_ == 0 ? tile_place(i, layer, 0)
                      : (axis_ == 1 ? tile_place(layer, i, 0) : tile_place(layer, 0, i));
  }

  int axis_;
};

// The corner of a block that `level` splits; level 0 splits all of it.
constexpr Shape corner_at_level(Shape block, int level) {
  const int spacing = 1 << level;
  return {divide_up(block.z, spacing), divide_up(block.y, spacing), divide_up(block.x, spacing)};
}

template <class Real>
CUBELET_HOST_DEVICE void scale_codes(V1Tile<Real>& tile, Shape shape, Real step) {
  using Code = std::make_signed_t<typename V1Tile<Real>::Word>;
  for (int z = 0; z < shape.z; ++z) {
    for (int i = tile_place(z, 0, 0); i < tile_place(z, shape.y, 0); ++i) {
      tile.work[i] = static_cast<Real>(static_cast<Code>(tile.codes[i])) * step;
    }
  }
}

template <class Real>
CUBELET_HOST_DEVICE void unlift(Sheet<Real>& sheet) {
  constexpr double kGains[] = {0.8698644516247813, 1.149604398860241};
  constexpr double kWeights[] = {0.443506852043971, 0.882911075530934, -0.052980118572961,
                                 -1.586134342059924};
  for (int i = 0; i < sheet.length; ++i) {
    const auto gain = static_cast<Real>(kGains[i % 2]);
    for (Real& sample : sheet.at[i]) sample *= gain;
  }
  for (int step = 0; step < 4; ++step) {
    const Real weight = -static_cast<Real>(kWeights[step]);
    for (int i = step % 2; i < sheet.length; i += 2) {
      const Real* left = sheet.at[i > 0 ? i - 1 : 1];
      const Real* right = sheet.at[i + 1 < sheet.length ? i + 1 : i - 1];
      Real* here = sheet.at[i];
      for (int lane = 0; lane < kEdge; ++lane) {
        here[lane] = fma(weight, left[lane] + right[lane], here[lane]);
      }
    }
  }
}

template <class Real>
CUBELET_HOST_DEVICE void undo_wavelet(Real* work, Shape shape) {
  for (int level = 3; level >= 0; --level) {
    for (int axis = 0; axis < 3; ++axis) {
      Sheet<Real> sheet(corner_at_level(shape, level), axis);
      for (int layer = 0; layer < sheet.layers && sheet.length > 1; ++layer) {
        sheet.load(work, layer, true);
        unlift(sheet);
        sheet.store(work, layer);
      }
    }
  }
}

// SampledBlock i of the first `lanes` lines is twice its code. Adds the guess from the even
// samples.
template <class Real>
CUBELET_HOST_DEVICE void add_guess(Sheet<Real>& sheet, int i, int lanes) {
  const bool has_a = i > 1;
  const bool has_c = i + 1 < sheet.length;
  const bool has_d = i + 3 < sheet.length;
  const Real* a = sheet.at[has_a ? i - 3 : 0];
  const Real* b = sheet.at[i - 1];
  const Real* c = sheet.at[has_c ? i + 1 : 0];
  const Real* d = sheet.at[has_d ? i + 3 : 0];
  Real guess[kEdge];
  if (has_a && has_d) {
    for (int n = 0; n < kEdge; ++n) guess[n] = fma(Real{9}, b[n] + c[n], -(a[n] + d[n])) / 16;
  } else if (has_d || (has_a && has_c)) {
    const Real* inner = has_d ? c : b;
    const Real* outer = has_d ? b : c;
    const Real* far = has_d ? d : a;
    for (int n = 0; n < kEdge; ++n) {
      guess[n] = fma(Real{3}, fma(Real{2}, inner[n], outer[n]), -far[n]) / 8;
    }
  } else {
    for (int n = 0; n < kEdge; ++n) guess[n] = has_c ? (b[n] + c[n]) / 2 : b[n];
  }
  for (int n = 0; n < lanes; ++n) sheet.at[i][n] += guess[n];
}

// Codes lie as a wavelet's coefficients would. Lines that are odd on a later axis are only put in
// order, and wait for that axis.
template <class Real>
CUBELET_HOST_DEVICE void undo_interpolation(Real* work, Shape shape) {
  for (int level = 4; level >= 0; --level) {
    const Shape coarse = corner_at_level(shape, level + 1);
    for (int axis = 0; axis < 3; ++axis) {
      Sheet<Real> sheet(corner_at_level(shape, level), axis);
      for (int layer = 0; layer < sheet.layers && sheet.length > 1; ++layer) {
        sheet.load(work, layer, true);
        for (int i = 1; i < sheet.length && (axis > 0 || layer < coarse.y); i += 2) {
          add_guess(sheet, i, axis == 2 ? sheet.lanes : coarse.x);
        }
        sheet.store(work, layer);
      }
    }
  }
}

template <class Word>
CUBELET_HOST_DEVICE Word sixteenths(Word number) {
  return static_cast<Word>(static_cast<std::make_signed_t<Word>>(number) >> 4);
}

// Bit n says that sample i of line n is missing.
CUBELET_HOST_DEVICE uint32_t missing_lanes(const BitRows& rows, int axis, int layer, int i) {
  if (axis < 2) return rows[axis == 0 ? i * kEdge + layer : layer * kEdge + i];
  uint32_t lanes = 0;
  for (int n = 0; n < kEdge; ++n) lanes |= (rows[layer * kEdge + n] >> i & 1) << n;
  return lanes;
}

template <class Word>
CUBELET_HOST_DEVICE void add_predictions(Sheet<Word>& sheet, V1Taps taps, const uint32_t* missing) {
  const auto t = static_cast<Word>(taps.last);
  const auto u = static_cast<Word>(taps.second);
  Word last[kEdge] = {};
  Word second[kEdge] = {};
  Word started[kEdge] = {};
  for (int i = 0; i < sheet.length; ++i) {
    const uint32_t absent = missing[i];
    for (int n = 0; n < kEdge; ++n) {
      const Word a = last[n];
      const Word b = second[n];
      // In two parts, so that nothing overflows on the way.
      const Word whole = sheet.at[i][n] + t * sixteenths(a) + u * sixteenths(b) +
                         sixteenths(t * (a & 15) + u * (b & 15) + 8);
      const Word keep = Word{absent >> n & 1} - 1;  // selects by masks, which compilers vectorise
      sheet.at[i][n] = whole & keep;
      last[n] = a ^ ((a ^ whole) & keep);
      second[n] = b ^ ((b ^ whole ^ ((whole ^ a) & started[n])) & keep);
      started[n] |= keep;
    }
  }
}

template <class Real>
CUBELET_HOST_DEVICE void undo_differencing(const V1Block& block, V1Tile<Real>& tile) {
  for (int axis = 2; axis >= 0; --axis) {
    const V1Taps taps = block.taps[axis];
    if (taps.last == 0 && taps.second == 0) continue;
    Sheet<typename V1Tile<Real>::Word> sheet(block.shape, axis);
    uint32_t missing[kEdge] = {};
    for (int layer = 0; layer < sheet.layers; ++layer) {
      for (int i = 0; i < sheet.length && block.masked; ++i) {
        missing[i] = missing_lanes(tile.missing, axis, layer, i);
      }
      sheet.load(tile.codes, layer, false);
      add_predictions(sheet, taps, missing);
      sheet.store(tile.codes, layer);
    }
  }
}

// Row i of `out` is the sum over k < depth of factors[i * i_pitch + k * k_pitch] times row k of
// `in`, for i < rows rounded up to an even number. Two rows at once keep the processor busy.
template <class Real>
CUBELET_HOST_DEVICE void combine_rows(const Real* factors, int i_pitch, int k_pitch, const Real* in,
                                      int rows, int depth, Real* out, ptrdiff_t out_pitch) {
  for (int i = 0; i < rows; i += 2) {
    Real upper[kEdge] = {};
    Real lower[kEdge] = {};
    for (int k = 0; k < depth; ++k) {
      const Real first = factors[i * i_pitch + k * k_pitch];
      const Real second = factors[(i + 1) * i_pitch + k * k_pitch];
      for (int x = 0; x < kEdge; ++x) {
        upper[x] = fma(first, in[k * kEdge + x], upper[x]);
        lower[x] = fma(second, in[k * kEdge + x], lower[x]);
      }
    }
    for (int x = 0; x < kEdge; ++x) out[i * out_pitch + x] = upper[x];
    for (int x = 0; x < kEdge; ++x) out[(i + 1) * out_pitch + x] = lower[x];
  }
}

// The corner of the block outside which every code is 0.
inline Shape coded_corner(const V1Block& block) {
  Shape used{1, 1, 1};
  for (int cell = 0; cell < kBlockCells; ++cell) {
    if (block.classes[cell] == 0) continue;
    const auto [z, y, x] = V1Block::cell_corner(cell);
    used = {z + kCellEdge, max(used.y, y + kCellEdge), max(used.x, x + kCellEdge)};
  }
  return {min(used.z, block.shape.z), min(used.y, block.shape.y), min(used.x, block.shape.x)};
}

template <class Real>
CUBELET_HOST_DEVICE void undo_bases(const V1Block& block, Shape used, const Synthesis<Real>* bases,
                                    Real* work) {
  const Real* along_z = bases[block.basis_slot(0)].rows;
  const Real* along_y = bases[block.basis_slot(1)].rows;
  const Real* along_x = bases[block.basis_slot(2)].rows;
  alignas(64) Real plane[kEdge * kEdge];
  for (int z = 0; z < used.z; ++z) {
    Real* layer = work + tile_place(z, 0, 0);
    combine_rows(layer, kEdge, 1, along_x, used.y, used.x, plane, kEdge);
    combine_rows(along_y, 1, kEdge, plane, block.shape.y, used.y, layer, kEdge);
  }
  for (int y = 0; y < block.shape.y; ++y) {
    for (int z = 0; z < used.z; ++z) {
      std::memcpy(plane + z * kEdge, work + tile_place(z, y, 0), kEdge * sizeof(Real));
    }
    combine_rows(along_z, 1, kEdge, plane, block.shape.z, used.z, work + tile_place(0, y, 0),
                 kTilePlane);
  }
}

template <class Real>
CUBELET_HOST_DEVICE void undo_mode(const V1Block& block, const Synthesis<Real>* bases,
                                   V1Tile<Real>& tile) {
  if (block.mode == V1Mode::kDifference) undo_differencing(block, tile);
  if (block.exact) return;
  const bool transformed = block.mode == V1Mode::kWavelet || block.mode == V1Mode::kBasis;
  const Shape used = block.mode == V1Mode::kBasis ? coded_corner(block) : block.shape;
  // Doubling is exact, so an addition after it rounds as a fused one would.
  scale_codes(tile, used, transformed ? static_cast<Real>(block.step + 12) / 8 : Real{2});
  if (block.mode == V1Mode::kWavelet) undo_wavelet(tile.work, block.shape);
  if (block.mode == V1Mode::kBasis) undo_bases(block, used, bases, tile.work);
  if (block.mode == V1Mode::kInterpolate) undo_interpolation(tile.work, block.shape);
}

}  // namespace

template <class Real>
void reconstruct_tile(const V1Block& block, const Synthesis<Real>* bases, V1Tile<Real>& tile) {
  run_vectorised<undo_mode<Real>>(block, bases, tile);
}

template void reconstruct_tile(const V1Block&, const Synthesis<float>*, V1Tile<float>&);
template void reconstruct_tile(const V1Block&, const Synthesis<double>*, V1Tile<double>&);

}  // namespace cubelet::v1
