// One level of the CDF 9/7 wavelet along a line, by lifting, mirrored about the end samples.
#pragma once

#include "codec/blocks/block.hpp"

namespace cubelet {

inline constexpr int kWaveletLevels = 4;

CUBELET_HOST_DEVICE constexpr int low_length(int length, int level) {
  return (length + (1 << level) - 1) >> level;
}

// The corner of a block that `level` splits; level 0 splits all of it.
CUBELET_HOST_DEVICE constexpr Shape level_shape(Shape block, int level) {
  return {low_length(block.z, level), low_length(block.y, level), low_length(block.x, level)};
}

// Where sample i of a lifted line goes: even samples first.
CUBELET_HOST_DEVICE constexpr int split_index(int i, int length) {
  return (i >> 1) + ((i & 1) != 0 ? (length + 1) >> 1 : 0);
}

template <class Real>
CUBELET_HOST_DEVICE constexpr Real lifting_weight(int step) {
  return static_cast<Real>(step == 0   ? -1.586134342059924
                           : step == 1 ? -0.052980118572961
                           : step == 2 ? 0.882911075530934
                                       : 0.443506852043971);
}

// The factor that ends a forward level. The inverse level starts with that of the other parity.
template <class Real>
CUBELET_HOST_DEVICE constexpr Real lifting_gain(bool odd) {
  return static_cast<Real>(odd ? 0.8698644516247813 : 1.149604398860241);
}

template <class Real>
CUBELET_HOST_DEVICE Real lifted(Real value, Real left, Real right, Real weight) {
  return fma(weight, left + right, value);
}

// Lifts the first `length` (2 to kRoom) samples of a line, in place and interleaved. A Line has
// lift(i, left, right, weight) and scale(i, gain). With constant indices it can live in registers.
template <class Real, int kRoom, bool kInverse, class Line>
CUBELET_HOST_DEVICE void lift_line(Line& line, int length) {
  const auto scale = [&] {
    CUBELET_UNROLL
    for (int i = 0; i < kRoom; ++i) {
      if (i < length) line.scale(i, lifting_gain<Real>(((i & 1) != 0) != kInverse));
    }
  };
  if (kInverse) scale();
  CUBELET_UNROLL
  for (int turn = 0; turn < 4; ++turn) {
    const int step = kInverse ? 3 - turn : turn;
    const Real weight = kInverse ? -lifting_weight<Real>(step) : lifting_weight<Real>(step);
    CUBELET_UNROLL
    for (int half = 0; half < kRoom / 2; ++half) {
      const int i = 2 * half + 1 - (step & 1);
      const int left = i == 0 ? 1 : i - 1;
      if (i + 1 < kRoom && i + 1 < length) {
        line.lift(i, left, i + 1, weight);
      } else if (i < length) {
        line.lift(i, left, left, weight);
      }
    }
  }
  if (!kInverse) scale();
}

}  // namespace cubelet
