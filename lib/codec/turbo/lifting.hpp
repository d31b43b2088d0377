// One level of the reversible wavelet along a line. Every sum wraps round at 16 bits, so any
// numbers come back as they were.
#pragma once

#include "codec/turbo/lanes.hpp"

namespace cubelet::turbo {

inline constexpr int kLevels = 3;

// Numbers as a CPU's vectors hold them.
struct InShorts {
  using Number = int16_t;
  CUBELET_HOST_DEVICE static Number of(int x) { return static_cast<Number>(x); }
  CUBELET_HOST_DEVICE static Number sum(Number a, Number b) { return of(a + b); }
  CUBELET_HOST_DEVICE static Number difference(Number a, Number b) { return of(a - b); }
  CUBELET_HOST_DEVICE static Number masked_difference(Number a, int16_t mask, Number b) {
    return of((a & mask) - b);
  }
  template <int kBits>
  CUBELET_HOST_DEVICE static Number shifted(Number x) {
    return of(x >> kBits);
  }
};

// The first half of a lifted line holds its smooth part, and the second its details. A Form has the
// operations of InShorts.
template <class Form, int kLength>
class LiftedLine {
 public:
  using Number = typename Form::Number;
  static constexpr int kHalf = kLength / 2;

  // `curve` has all bits set to predict from four values, and none to predict from two.
  // With `kIsShort`, only the first `length` values count, and those after them become zeros.
  template <bool kIsShort, class Curve>
  CUBELET_HOST_DEVICE void lift(int length, Curve curve) {
    if (kIsShort) repeat_last(even, (length + 1) / 2);
    CUBELET_UNROLL
    for (int i = 0; i < kHalf; ++i) odd[i] = Form::sum(odd[i], minus_guess(i, curve));
    if (kIsShort) repeat_last(odd, length / 2);
    CUBELET_UNROLL
    for (int i = 0; i < kHalf; ++i) even[i] = Form::sum(even[i], update(i));
    CUBELET_UNROLL
    for (int i = 0; kIsShort && i < kHalf; ++i) {
      even[i] = 2 * i < length ? even[i] : Number{};
      odd[i] = 2 * i + 1 < length ? odd[i] : Number{};
    }
  }

  // Takes off what `lift` added.
  template <bool kIsShort, class Curve>
  CUBELET_HOST_DEVICE void unlift(int length, Curve curve) {
    if (kIsShort) repeat_last(odd, length / 2);
    CUBELET_UNROLL
    for (int i = 0; i < kHalf; ++i) even[i] = Form::difference(even[i], update(i));
    if (kIsShort) repeat_last(even, (length + 1) / 2);
    CUBELET_UNROLL
    for (int i = 0; i < kHalf; ++i) odd[i] = Form::difference(odd[i], minus_guess(i, curve));
  }

  // The values in the order of the line, or with `kAsBands` in that of its lifted form.
  template <bool kAsBands>
  CUBELET_HOST_DEVICE Number& at(int i) {
    if (kAsBands) return i < kHalf ? even[i % kHalf] : odd[i % kHalf];
    return i % 2 == 0 ? even[i / 2] : odd[i / 2];
  }

 private:
  CUBELET_HOST_DEVICE static void repeat_last(Number (&part)[kHalf], int count) {
    part[0] = count > 0 ? part[0] : Number{};
    CUBELET_UNROLL
    for (int i = 1; i < kHalf; ++i) part[i] = i < count ? part[i] : part[i - 1];
  }

  // About (c + d - 9 (a + b)) / 16, in steps whose sums stay small. Guesses lean upward, since -1
  // has a shorter code than 1: that saves 7% on the size page's volumes.
  template <class Curve>
  [[nodiscard]] CUBELET_HOST_DEVICE Number minus_guess(int i, Curve curve) const {
    constexpr int kLean = 5;
    const Number near = Form::sum(even[i], even[min(i + 1, kHalf - 1)]);
    const Number far = Form::sum(even[max(i - 1, 0)], even[min(i + 2, kHalf - 1)]);
    const Number bend =
        Form::template shifted<3>(Form::sum(Form::difference(far, near), Form::of(kLean)));
    return Form::template shifted<1>(Form::masked_difference(bend, curve, near));
  }

  [[nodiscard]] CUBELET_HOST_DEVICE Number update(int i) const {
    return Form::template shifted<2>(Form::sum(Form::sum(odd[max(i - 1, 0)], odd[i]), Form::of(2)));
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
