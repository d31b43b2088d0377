// One level of the reversible wavelet along a line. Every sum wraps round at 16 bits, so any
// numbers come back as they were.
#pragma once

#include "codec/turbo/lanes.hpp"

namespace cubelet::turbo {

inline constexpr int kLevels = 3;

// Numbers as a CPU's vectors hold them.
struct InShorts {
  using Number = int16_t;
  static constexpr uint32_t kOne = 1;
  static constexpr uint32_t kCarry = 1;  // that makes a complement a negative
  CUBELET_HOST_DEVICE static Number whole(Number x) { return x; }
};

// In the upper half of a register, where a GPU's sums wrap round at no cost.
struct InUpperHalves {
  using Number = int32_t;
  static constexpr uint32_t kOne = 1 << 16;
  static constexpr uint32_t kCarry = 0;  // it would not reach the upper half
  CUBELET_HOST_DEVICE static Number whole(Number x) { return x & ~0xffff; }
};

// The first half of a lifted line holds its smooth part, and the second its details.
template <class Form, int kLength>
class LiftedLine {
 public:
  using Number = typename Form::Number;
  static constexpr int kHalf = kLength / 2;

  // `curve` has all bits set to predict from four values, and none to predict from two.
  // With `kIsShort`, only the first `length` values count, and those after them become zeros.
  template <bool kIsShort>
  CUBELET_HOST_DEVICE void lift(int length, Number curve) {
    if (kIsShort) repeat_last(even, (length + 1) / 2);
    CUBELET_UNROLL
    for (int i = 0; i < kHalf; ++i) odd[i] = Form::whole(sum(odd[i], minus_guess(i, curve)));
    if (kIsShort) repeat_last(odd, length / 2);
    CUBELET_UNROLL
    for (int i = 0; i < kHalf; ++i) even[i] = sum(even[i], update(i));
    CUBELET_UNROLL
    for (int i = 0; kIsShort && i < kHalf; ++i) {
      even[i] = 2 * i < length ? even[i] : Number{0};
      odd[i] = 2 * i + 1 < length ? odd[i] : Number{0};
    }
  }

  // Takes off what `lift` added. A GPU shifts and adds at once, but cannot shift and subtract, so
  // this adds complements, to numbers whose fraction is filled with ones to make them round alike.
  template <bool kIsShort>
  CUBELET_HOST_DEVICE void unlift(int length, Number curve) {
    constexpr auto kFraction = static_cast<Number>(Form::kOne - 1);
    if (kIsShort) repeat_last(odd, length / 2);
    CUBELET_UNROLL
    for (int i = 0; i < kHalf; ++i) {
      odd[i] |= kFraction;
      const Number not_sum = sum(minus(odd[max(i - 1, 0)]), minus(odd[i]), ~2U);
      even[i] = Form::whole(sum(even[i] | kFraction, not_sum >> 2, Form::kCarry));
    }
    if (kIsShort) repeat_last(even, (length + 1) / 2);
    CUBELET_UNROLL
    for (int i = 0; i < kHalf; ++i) {
      const Number minus_near = sum(minus(kLean), even[i], even[min(i + 1, kHalf - 1)]);
      const Number bend = sum(minus(minus_near), even[max(i - 1, 0)], even[min(i + 2, kHalf - 1)]);
      odd[i] = sum(odd[i], sum(minus_near, kLean, ~(bend & curve) >> 3) >> 1, Form::kCarry);
    }
  }

  // The values in the order of the line, or with `kAsBands` in that of its lifted form.
  template <bool kAsBands>
  CUBELET_HOST_DEVICE Number& at(int i) {
    if (kAsBands) return i < kHalf ? even[i % kHalf] : odd[i % kHalf];
    return i % 2 == 0 ? even[i / 2] : odd[i / 2];
  }

 private:
  static constexpr Number kLean = 5 * Form::kOne;

  CUBELET_HOST_DEVICE static uint32_t minus(Number x) { return 0U - static_cast<uint32_t>(x); }
  CUBELET_HOST_DEVICE static Number sum(uint32_t a, uint32_t b, uint32_t c = 0) {
    return static_cast<Number>(a + b + c);
  }

  CUBELET_HOST_DEVICE static void repeat_last(Number (&part)[kHalf], int count) {
    part[0] = count > 0 ? part[0] : Number{0};
    CUBELET_UNROLL
    for (int i = 1; i < kHalf; ++i) part[i] = i < count ? part[i] : part[i - 1];
  }

  // About (c + d - 9 (a + b)) / 16, in steps whose sums stay small. Guesses lean upward, since -1
  // has a shorter code than 1: that saves 7% on the size page's volumes.
  [[nodiscard]] CUBELET_HOST_DEVICE Number minus_guess(int i, Number curve) const {
    const Number near = sum(kLean, minus(even[i]), minus(even[min(i + 1, kHalf - 1)]));
    const Number bend = sum(near, even[max(i - 1, 0)], even[min(i + 2, kHalf - 1)]);
    return static_cast<Number>(sum(near, minus(kLean), (bend & curve) >> 3) >> 1);
  }

  [[nodiscard]] CUBELET_HOST_DEVICE Number update(int i) const {
    return static_cast<Number>(sum(odd[max(i - 1, 0)], odd[i], 2 * Form::kOne) >> 2);
  }

  Number even[kHalf];
  Number odd[kHalf];
};

// The values of a block that a level works on. Planes that are no neighbours all take part.
CUBELET_HOST_DEVICE Shape shape_at_level(Shape block, bool is_flat, int level) {
  const auto halved = [=](int length) { return ((length - 1) >> level) + 1; };
  return {is_flat ? block.z : halved(block.z), halved(block.y), halved(block.x)};
}

// A bit for each plane of the tile that has coefficients of a block that is `depth` planes deep.
CUBELET_HOST_DEVICE uint32_t planes_with_coefficients(int depth, bool is_flat) {
  if (is_flat) return first_bits(depth);
  const auto length = [=](int level) { return ((depth - 1) >> level) + 1; };
  uint32_t planes = first_bits(length(1));
  CUBELET_UNROLL
  for (int level = 0; level < kLevels; ++level)
    planes |= first_bits(length(level) / 2) << (16 >> level);
  return planes;
}

}  // namespace cubelet::turbo
