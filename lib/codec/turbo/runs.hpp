// A run is a plane of coefficients, packed into words. A lane owns one cell of 4 rows and
// 8 columns, as 16 pairs, and gives it a Rice code of its own.
#pragma once

#include "codec/turbo/lanes.hpp"

namespace cubelet::turbo {

using CellPairs = Lanes<uint32_t>[16];

inline constexpr uint32_t kRawRunWords = 16 * kLanes;
inline constexpr uint32_t kMostUnaryWords = 4 * kLanes;

// A cell's head is one of these, or 2 more than the count of its low bits.
inline constexpr uint32_t kEmptyCell = 0;
inline constexpr uint32_t kSparseCell = 1;
inline constexpr uint32_t kMostHeadBits = 4;
inline constexpr uint32_t kLargestHead = (1 << kMostHeadBits) - 1;
// The heads and the sparse cells' groups of any entry lie within these.
inline constexpr uint32_t kMostHeadWords = 16;

// A run's entry in the directory. That of a plane of zeros is 0.
struct RunEntry {
  static constexpr uint32_t kRaw = 0xffff;
  uint32_t bits;

  CUBELET_HOST_DEVICE static RunEntry of(uint32_t words, uint32_t least_head, uint32_t head_bits) {
    return {words | least_head << 9 | head_bits << 13};
  }
  [[nodiscard]] CUBELET_HOST_DEVICE uint32_t words() const {
    return bits == kRaw ? kRawRunWords : bits & 511;
  }
  [[nodiscard]] CUBELET_HOST_DEVICE uint32_t least_head() const { return bits >> 9 & 15; }
  [[nodiscard]] CUBELET_HOST_DEVICE uint32_t head_bits() const { return bits >> 13; }
};

// Each operation that a GPU has one instruction for, and what a CPU's vectors do in its place.
#ifdef __CUDA_ARCH__
inline constexpr uint32_t kBitPlanesAtOnce = 4;
CUBELET_HOST_DEVICE uint32_t signs_of_pair(uint32_t pair) {
  uint32_t signs;
  asm("prmt.b32 %0, %1, 0, 0xbb99;" : "=r"(signs) : "r"(pair));
  return signs;
}
CUBELET_HOST_DEVICE uint32_t add_pair(uint32_t pair, uint32_t sum) {
  return __dp2a_lo(pair, 0x0101U, sum);
}
CUBELET_HOST_DEVICE uint32_t small_bit_length(uint32_t x) {
  return 32 - __clz(static_cast<int>(x));
}
CUBELET_HOST_DEVICE uint32_t add_multiple(uint32_t x, uint32_t factor, uint32_t sum) {
  asm("mad.lo.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(x), "r"(factor));
  return sum;
}
CUBELET_HOST_DEVICE void clear_run(uint32_t* run) {
  CUBELET_UNROLL
  for (uint32_t i = 0; i < kRawRunWords / 4; i += kLanes)
    reinterpret_cast<uint4*>(run)[i + threadIdx.x % kLanes] = {};
}
#else
inline constexpr uint32_t kBitPlanesAtOnce = 1;
CUBELET_HOST_DEVICE uint32_t signs_of_pair(uint32_t pair) {
  const uint32_t tops = pair & 0x80008000;
  return (tops << 1) - (tops >> 15);
}
CUBELET_HOST_DEVICE uint32_t add_pair(uint32_t pair, uint32_t sum) {
  return sum + (pair & 0xffff) + (pair >> 16);
}
// Below 2^23.
CUBELET_HOST_DEVICE uint32_t small_bit_length(uint32_t x) {
  return (bit_cast<uint32_t>(static_cast<float>(static_cast<int>(2 * x + 1))) >> 23) - 127;
}
CUBELET_HOST_DEVICE uint32_t add_multiple(uint32_t x, uint32_t factor, uint32_t sum) {
  return x * factor + sum;
}
CUBELET_HOST_DEVICE void clear_run(uint32_t* run) { memset(run, 0, kRawRunWords * sizeof *run); }
#endif

CUBELET_HOST_DEVICE void store_if(bool wanted, uint32_t word, uint32_t* run, uint32_t place) {
  if (wanted) run[place] = word;
}

// The odd fields of kSpan bits in `a` change places with the even ones in `b`.
template <int kSpan>
CUBELET_HOST_DEVICE void exchange_fields(uint32_t& a, uint32_t& b) {
  const uint32_t first = a;
#ifdef __CUDA_ARCH__
  if constexpr (kSpan >= 8) {
    a = __byte_perm(first, b, kSpan == 8 ? 0x6240 : 0x5410);
    b = __byte_perm(first, b, kSpan == 8 ? 0x7351 : 0x7632);
    return;
  }
#endif
  constexpr uint32_t kEven = ~0U / ((1U << kSpan) + 1);
  a = chosen_bits(kEven, first, b << kSpan);
  b = chosen_bits(kEven, first >> kSpan, b);
}

// Between the bytes of 8 columns and their 8 bit planes, either way.
CUBELET_HOST_DEVICE void turn_bytes(uint32_t (&words)[8]) {
  CUBELET_UNROLL
  for (int i = 0; i < 4; ++i) exchange_fields<4>(words[i], words[i + 4]);
  CUBELET_UNROLL
  for (int i = 0; i < 4; ++i) exchange_fields<2>(words[i + i / 2 * 2], words[i + i / 2 * 2 + 2]);
  CUBELET_UNROLL
  for (int i = 0; i < 4; ++i) exchange_fields<1>(words[2 * i], words[2 * i + 1]);
}

CUBELET_HOST_DEVICE uint32_t low_bits_of_head(uint32_t head) { return max(head, 2U) - 2; }

}  // namespace cubelet::turbo
