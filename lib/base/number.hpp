// Stored values as bits, as numbers, and as keys that sort like the numbers.
#pragma once

#include <cmath>
#include <cstring>
#include <type_traits>

#include "base/volume.hpp"

namespace cubelet {

template <class To, class From>
CUBELET_HOST_DEVICE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
#ifdef __CUDACC__
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
#else
  return __builtin_bit_cast(To, from);
#endif
}

// a * b + c, rounded once.
CUBELET_HOST_DEVICE float fma(float a, float b, float c) { return fmaf(a, b, c); }
CUBELET_HOST_DEVICE double fma(double a, double b, double c) { return ::fma(a, b, c); }
// To the nearest whole number, ties to even.
CUBELET_HOST_DEVICE float nearest(float x) { return rintf(x); }
CUBELET_HOST_DEVICE double nearest(double x) { return rint(x); }
CUBELET_HOST_DEVICE float absolute(float x) { return fabsf(x); }
CUBELET_HOST_DEVICE double absolute(double x) { return fabs(x); }

template <class T>
CUBELET_HOST_DEVICE constexpr T min(T a, T b) {
  return a < b ? a : b;
}

template <class T>
CUBELET_HOST_DEVICE constexpr T max(T a, T b) {
  return a > b ? a : b;
}

// NaN goes to `low`.
template <class T>
CUBELET_HOST_DEVICE constexpr T clamp(T x, T low, T high) {
  return min(max(x, low), high);
}

// A GPU has one instruction for it, but from the plain expression its compiler makes three.
CUBELET_HOST_DEVICE uint64_t multiply_add(uint32_t a, uint32_t b, uint64_t addend) {
#ifdef __CUDA_ARCH__
  asm("{ .reg .u32 low, high;\n"
      "mov.b64 {low, high}, %0;\n"
      "mad.lo.cc.u32 low, %1, %2, low;\n"
      "madc.hi.u32 high, %1, %2, high;\n"
      "mov.b64 %0, {low, high}; }"
      : "+l"(addend)
      : "r"(a), "r"(b));
  return addend;
#else
  return uint64_t{a} * b + addend;
#endif
}

template <class T>
CUBELET_HOST_DEVICE constexpr T divide_up(T a, T b) {
  return (a + b - 1) / b;
}

CUBELET_HOST_DEVICE int count_ones(uint64_t word) {
#ifdef __CUDA_ARCH__
  return __popcll(word);
#else
  return __builtin_popcountll(word);
#endif
}

// `word` is not 0.
template <class Word>
CUBELET_HOST_DEVICE int trailing_zeros(Word word) {
#ifdef __CUDA_ARCH__
  return (sizeof word == 8 ? __ffsll(static_cast<long long>(word))
                           : __ffs(static_cast<int>(word))) -
         1;
#else
  return __builtin_ctzll(word);
#endif
}

// The bits that `word` needs: 0 for 0.
template <class Word>
CUBELET_HOST_DEVICE int bit_length(Word word) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Word, uint32_t>) return 32 - __clz(static_cast<int>(word));
  return 64 - __clzll(static_cast<long long>(word));
#else
  return word == 0 ? 0 : 64 - __builtin_clzll(word);
#endif
}

// `count` is 0 to 64.
CUBELET_HOST_DEVICE uint64_t low_bits(uint64_t word, int count) {
  return count >= 64 ? word : word & ((uint64_t{1} << count) - 1);
}

// 0, -1, 1, -2, ... become 0, 1, 2, 3, ...
template <class Signed>
CUBELET_HOST_DEVICE std::make_unsigned_t<Signed> zigzag(Signed x) {
  using Word = std::make_unsigned_t<Signed>;
  return (static_cast<Word>(x) << 1) ^ static_cast<Word>(x >> (8 * sizeof x - 1));
}

template <class Word>
CUBELET_HOST_DEVICE std::make_signed_t<Word> unzigzag(Word word) {
  return static_cast<std::make_signed_t<Word>>((word >> 1) ^ (Word{0} - (word & 1)));
}

// Exact for finite values.
CUBELET_HOST_DEVICE float half_to_float(uint32_t half) {
  const uint32_t size = half & 0x7fff;
  const float magnitude = size < 0x400 ? static_cast<float>(static_cast<int>(size)) * 0x1p-24F
                                       : bit_cast<float>((size << 13) + (112U << 23));
  return bit_cast<float>(bit_cast<uint32_t>(magnitude) | (half & 0x8000) << 16);
}

// To nearest, ties to even. |x| is at most 65504.
CUBELET_HOST_DEVICE uint32_t float_to_half(float x) {
  const uint32_t size = bit_cast<uint32_t>(x) & 0x7fffffff;
  const uint32_t normal = (size - (112U << 23) + 0xfff + (size >> 13 & 1)) >> 13;
  // Beside 0.5, a float's last place is that of a subnormal half.
  const uint32_t subnormal = bit_cast<uint32_t>(absolute(x) + 0.5F) - bit_cast<uint32_t>(0.5F);
  return (size < (113U << 23) ? subnormal : normal) | (bit_cast<uint32_t>(x) >> 16 & 0x8000);
}

// How a type lies in memory. Signed and unsigned integers share one, and differ by `sign_flip`.
// Values are handled as a `Word`: their bits, zero-extended.
template <class StoredBits, bool kIsFloat>
struct Storage {
  using Bits = StoredBits;
  using Word = std::conditional_t<sizeof(Bits) == 8, uint64_t, uint32_t>;
  using Float = std::conditional_t<sizeof(Bits) == 8, double, float>;
  static constexpr bool kFloat = kIsFloat;
  static constexpr int kBits = 8 * sizeof(Bits);
  static constexpr Word kSign = Word{1} << (kBits - 1);
  static constexpr Word kAll = kSign | (kSign - 1);
  static constexpr int kFractionBits = kBits == 64 ? 52 : (kBits == 32 ? 23 : 10);
  static constexpr Word kExponent = (kSign - 1) >> kFractionBits << kFractionBits;

  CUBELET_HOST_DEVICE static Word sign_flip(Type type) {
    return is_signed_integer(type) ? kSign : 0;
  }

  CUBELET_HOST_DEVICE static Word key(Word bits, Word flip) {
    return bits ^ (kFloat ? ((bits & kSign) != 0 ? kAll : kSign) : flip);
  }
  CUBELET_HOST_DEVICE static Word from_key(Word key, Word flip) {
    return key ^ (kFloat ? ((key & kSign) != 0 ? kSign : kAll) : flip);
  }
  CUBELET_HOST_DEVICE static bool finite(Word bits) {
    return !kFloat || (bits & kExponent) != kExponent;
  }
  CUBELET_HOST_DEVICE static bool zero(Word bits) {
    return (bits & (kFloat ? kSign - 1 : kAll)) == 0;
  }
  CUBELET_HOST_DEVICE static bool negative(Word bits, Word flip) {
    return (bits & (kFloat ? kSign : flip)) != 0;
  }
  // The bits of |value|, which sort as the magnitudes do.
  CUBELET_HOST_DEVICE static Word magnitude(Word bits, Word flip) {
    if constexpr (kFloat) return bits & (kSign - 1);
    return (bits & flip) != 0 ? (Word{0} - bits) & kAll : bits;
  }

  // For float types.
  CUBELET_HOST_DEVICE static Float number(Word bits) {
    if constexpr (kBits == 16) return half_to_float(bits);
    return bit_cast<Float>(bits);
  }
  CUBELET_HOST_DEVICE static Word from_number(Float x) {
    if constexpr (kBits == 16) return float_to_half(x);
    return bit_cast<Word>(x);
  }
};

template <class S>
CUBELET_HOST_DEVICE typename S::Word read_value(const View& view, int z, int y, int x) {
  return (reinterpret_cast<const typename S::Bits*>(view.data) + z * view.plane_pitch +
          y * view.row_pitch)[x];
}

template <class S>
CUBELET_HOST_DEVICE void write_value(const View& view, int z, int y, int x, typename S::Word bits) {
  using Bits = typename S::Bits;
  (reinterpret_cast<Bits*>(view.data) + z * view.plane_pitch + y * view.row_pitch)[x] =
      static_cast<Bits>(bits);
}

// For code that is too rarely run to be built for each type.
CUBELET_HOST_DEVICE uint64_t read_bits(const View& view, int z, int y, int x) {
  const int64_t at = z * view.plane_pitch + y * view.row_pitch + x;
  const int size = size_of(view.type);
  if (size == 4) return reinterpret_cast<const uint32_t*>(view.data)[at];
  if (size == 8) return reinterpret_cast<const uint64_t*>(view.data)[at];
  if (size == 2) return reinterpret_cast<const uint16_t*>(view.data)[at];
  return reinterpret_cast<const uint8_t*>(view.data)[at];
}

CUBELET_HOST_DEVICE void write_bits(const View& view, int z, int y, int x, uint64_t bits) {
  const int64_t at = z * view.plane_pitch + y * view.row_pitch + x;
  const int size = size_of(view.type);
  if (size == 4) reinterpret_cast<uint32_t*>(view.data)[at] = static_cast<uint32_t>(bits);
  if (size == 8) reinterpret_cast<uint64_t*>(view.data)[at] = bits;
  if (size == 2) reinterpret_cast<uint16_t*>(view.data)[at] = static_cast<uint16_t>(bits);
  if (size == 1) reinterpret_cast<uint8_t*>(view.data)[at] = static_cast<uint8_t>(bits);
}

// Calls `action` with the type's Storage.
template <class Action>
CUBELET_HOST_DEVICE auto with_storage(Type type, Action&& action) {
  if (type == Type::kF32) return action(Storage<uint32_t, true>{});
  if (type == Type::kF64) return action(Storage<uint64_t, true>{});
  if (type == Type::kF16) return action(Storage<uint16_t, true>{});
  if (size_of(type) == 1) return action(Storage<uint8_t, false>{});
  if (size_of(type) == 2) return action(Storage<uint16_t, false>{});
  if (size_of(type) == 4) return action(Storage<uint32_t, false>{});
  return action(Storage<uint64_t, false>{});
}

// Keys are unsigned, and sort as the values do; -0 comes just before +0.
CUBELET_HOST_DEVICE uint64_t key_of(Type type, uint64_t bits) {
  return with_storage(type, [=]<class S>(S) -> uint64_t {
    return S::key(static_cast<typename S::Word>(bits), S::sign_flip(type));
  });
}

CUBELET_HOST_DEVICE uint64_t bits_of_key(Type type, uint64_t key) {
  return with_storage(type, [=]<class S>(S) -> uint64_t {
    return S::from_key(static_cast<typename S::Word>(key), S::sign_flip(type));
  });
}

CUBELET_HOST_DEVICE bool is_finite(Type type, uint64_t bits) {
  return with_storage(type,
                      [=]<class S>(S) { return S::finite(static_cast<typename S::Word>(bits)); });
}

// A finite value. 64-bit integers are rounded.
CUBELET_HOST_DEVICE double to_double(Type type, uint64_t bits) {
  return with_storage(type, [=]<class S>(S) -> double {
    const auto word = static_cast<typename S::Word>(bits);
    if constexpr (S::kFloat) return S::number(word);
    const auto size = static_cast<double>(S::magnitude(word, S::sign_flip(type)));
    return S::negative(word, S::sign_flip(type)) ? -size : size;
  });
}

}  // namespace cubelet
