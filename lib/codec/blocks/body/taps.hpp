// How taps are stored: the predictor's, once for a brick, and the frames', with each block.
#pragma once

#include "codec/bit_io.hpp"
#include "codec/blocks/predictor.hpp"

namespace cubelet {

inline constexpr int kMostTapsBytes = 2 + 6 * kMaxTaps;

// `taps` has 1 to 31 weights.
template <class Io>
CUBELET_HOST_DEVICE void code_taps(Io& io, Taps& taps) {
  code_bits(io, taps.count, 5);
  code_bits(io, taps.precision, 5);
  io.check(taps.precision <= kMaxTapPrecision, "a tap is out of range");
  const int64_t one = int64_t{1} << min<int>(taps.precision, kMaxTapPrecision);
  Rice weights(one / 2);
  const int count = taps.count;
  for (int k = 0; k < count; ++k) {
    const int64_t weight = weights.code_from(io, 0, Io::kReads ? 0 : taps.weights[k]);
    io.check(weight > -16 * one && weight < 16 * one, "a tap is out of range");
    if constexpr (Io::kReads) taps.weights[k] = static_cast<int32_t>(weight);
  }
}

// A brick's taps are one of these for each place.
template <class Io>
CUBELET_HOST_DEVICE void code_place(Io& io, Taps& taps) {
  if constexpr (Io::kReads) taps.count = 0;
  if (code_flag(io, taps.count > 0)) code_taps(io, taps);
}

}  // namespace cubelet
