// The turbo coder's wavelet, on the tile in a thread block's shared memory. A thread lifts two
// lines at once.
#pragma once

#include "codec/turbo/layout.hpp"
#include "codec/turbo/lifting.hpp"
#include "cuda/loops.cuh"

namespace cubelet::cuda {

// TurboTile counts on the alignment.
extern __shared__ __align__(512) uint32_t turbo_memory[];

CUBELET_DEVICE turbo::TurboTile shared_tile() { return {turbo_memory}; }

// A mask of which the compiler knows that it is 0.
struct NoBits {};

// A Form of LiftedLine for two numbers, which come and go as the halves of a word.
#if __CUDA_ARCH__ >= 900
// These cards add both halves in one instruction.
struct InPairs {
  using Number = uint32_t;
  CUBELET_DEVICE static Number of_word(uint32_t word) { return word; }
  CUBELET_DEVICE static uint32_t word(Number x) { return x; }
  CUBELET_DEVICE static Number of(uint32_t x) { return x * 0x10001; }
  CUBELET_DEVICE static Number sum(Number a, Number b) { return __vadd2(a, b); }
  CUBELET_DEVICE static Number difference(Number a, Number b) { return __vsub2(a, b); }
  CUBELET_DEVICE static Number masked_difference(Number a, int mask, Number b) {
    return difference(a & mask, b);
  }
  // The compiler makes eight instructions of a difference from 0.
  CUBELET_DEVICE static Number masked_difference(Number, NoBits, Number b) { return __vneg2(b); }
  template <int kBits>
  CUBELET_DEVICE static Number shifted(Number x) {
    const uint32_t kept = of(0xffff >> kBits);
    if (kBits == 1) return turbo::chosen_bits(kept, x >> 1, x);
    // With its sign bit turned over, each is too large by that bit.
    uint32_t result;
    const uint32_t sign = of(0x8000 >> kBits);
    asm("lop3.b32 %0, %1, %2, %3, 0x6a;" : "=r"(result) : "r"(x >> kBits), "r"(kept), "r"(sign));
    return sum(result, of(0x10000 - (0x8000 >> kBits)));
  }
};
#else
// Each has a register, whose upper half does not count.
struct InPairs {
  struct Number {
    uint32_t first, second;
  };
  CUBELET_DEVICE static Number of_word(uint32_t word) { return {word, word >> 16}; }
  CUBELET_DEVICE static uint32_t word(Number x) { return __byte_perm(x.first, x.second, 0x5410); }
  CUBELET_DEVICE static Number of(uint32_t x) { return {x, x}; }
  CUBELET_DEVICE static Number sum(Number a, Number b) {
    return {a.first + b.first, a.second + b.second};
  }
  CUBELET_DEVICE static Number difference(Number a, Number b) {
    return {a.first - b.first, a.second - b.second};
  }
  CUBELET_DEVICE static Number masked_difference(Number a, int mask, Number b) {
    return difference({a.first & mask, a.second & mask}, b);
  }
  CUBELET_DEVICE static Number masked_difference(Number, NoBits, Number b) {
    return difference({}, b);
  }
  template <int kBits>
  CUBELET_DEVICE static Number shifted(Number x) {
    const auto one = [](uint32_t own) -> uint32_t {
      return static_cast<int32_t>(own << 16) >> (16 + kBits);
    };
    return {one(x.first), one(x.second)};
  }
};
#endif

template <int kWarps, bool kInverse>
class TurboWavelet {
 public:
  // Forwards, a warp begins with the planes that it owns: those whose z is its number, modulo
  // kWarps. Backwards it ends with them, and waits for no other.
  CUBELET_DEVICE static void run(Shape block, bool is_flat, bool is_curved) {
    run_level<kInverse ? 2 : 0>(block, is_flat, is_curved);
    run_level<1>(block, is_flat, is_curved);
    run_level<kInverse ? 0 : 2>(block, is_flat, is_curved);
  }

 private:
  static constexpr int kThreads = 32 * kWarps;

  template <int kLevel>
  CUBELET_DEVICE static void run_level(Shape block, bool is_flat, bool is_curved) {
    constexpr int kLength = kEdge >> kLevel;
    const Shape shape = turbo::shape_at_level(block, is_flat, kLevel);
    const bool curves = is_curved || kLevel > 0;
    if (!kInverse) lift_planes<kLength>(shape, curves), __syncthreads();
    if (!is_flat) lift_along_z<kLength>(shape.z, curves), __syncthreads();
    if (kInverse) lift_planes<kLength>(shape, curves), kLevel > 0 ? __syncthreads() : __syncwarp();
  }

  // Calls lift(step), where step(lines) lifts them.
  template <int kLength, class Lift>
  CUBELET_DEVICE static void with_step(int length, bool curves, Lift lift) {
    const auto with = [&]<bool kIsShort>(std::bool_constant<kIsShort>, auto curve) {
      lift([=](turbo::LiftedLine<InPairs, kLength>& lines) {
        kInverse ? lines.template unlift<kIsShort>(length, curve)
                 : lines.template lift<kIsShort>(length, curve);
      });
    };
    if (length < kLength) return with(std::true_type{}, curves ? -1 : 0);
    curves ? with(std::false_type{}, -1) : with(std::false_type{}, NoBits{});
  }

  // For two lines that lie side by side, whose values begin at place(i).
  template <int kLength, class Place>
  CUBELET_DEVICE static void lift_columns(int length, bool curves, Place place) {
    with_step<kLength>(length, curves, [&](auto step) {
      turbo::LiftedLine<InPairs, kLength> lines;
      CUBELET_UNROLL
      for (int i = 0; i < kLength; ++i)
        lines.template at<kInverse>(i) = InPairs::of_word(*reinterpret_cast<uint32_t*>(place(i)));
      step(lines);
      CUBELET_UNROLL
      for (int i = 0; i < kLength; ++i)
        *reinterpret_cast<uint32_t*>(place(i)) = InPairs::word(lines.template at<!kInverse>(i));
    });
  }

  // For rows `y` and `y + kLength / 2`.
  template <int kLength>
  CUBELET_DEVICE static void lift_rows(int length, bool curves, int z, int y) {
    const auto part = [&](int row, int x) -> uint4& {
      return reinterpret_cast<uint4&>(shared_tile().at(z, y, row * (kLength / 2), 0, x));
    };
    with_step<kLength>(length, curves, [&](auto step) {
      turbo::LiftedLine<InPairs, kLength> lines;
      CUBELET_UNROLL
      for (int x = 0; x < kLength; x += 8) {
        uint32_t words[2][4];
        CUBELET_UNROLL
        for (int row = 0; row < 2; ++row) reinterpret_cast<uint4&>(words[row]) = part(row, x);
        CUBELET_UNROLL
        for (int i = 0; i < 8; ++i)
          lines.template at<kInverse>(x + i) =
              InPairs::of_word(halves(words[0][i / 2], words[1][i / 2], i % 2));
      }
      step(lines);
      CUBELET_UNROLL
      for (int x = 0; x < kLength; x += 8) {
        CUBELET_UNROLL
        for (int row = 0; row < 2; ++row) {
          const auto word = [&](int i) {
            return halves(InPairs::word(lines.template at<!kInverse>(x + i)),
                          InPairs::word(lines.template at<!kInverse>(x + i + 1)), row);
          };
          part(row, x) = {word(0), word(2), word(4), word(6)};
        }
      }
    });
  }

  // The lower halves of two words, or their upper ones.
  CUBELET_DEVICE static uint32_t halves(uint32_t a, uint32_t b, int which) {
    return __byte_perm(a, b, which == 0 ? 0x5410 : 0x7632);
  }

  // Each plane stays with one warp for both axes.
  template <int kLength>
  CUBELET_DEVICE static void lift_planes(Shape shape, bool curves) {
    constexpr unsigned kPairs = kLength / 2;
    constexpr unsigned kAtOnce = 32 / kPairs;
    constexpr unsigned kStride = kLength == kEdge ? kWarps : 1;
    const int pair = threadIdx.x % kPairs;
    CUBELET_NO_UNROLL
    for (int first = GpuLoops<kWarps>::uniform_warp() * (kStride == 1 ? kAtOnce : 1);
         first < shape.z; first += kWarps * kAtOnce) {
      const int z = first + threadIdx.x % 32 / kPairs * kStride;
      if (kInverse) lift_rows<kLength>(shape.x, curves, z, pair), __syncwarp();
      lift_columns<kLength>(shape.y, curves,
                            [&](int y) { return &shared_tile().at(z, 0, y, 2 * pair); });
      if (!kInverse) __syncwarp(), lift_rows<kLength>(shape.x, curves, z, pair);
    }
  }

  template <int kLength>
  CUBELET_DEVICE static void lift_along_z(int length, bool curves) {
    constexpr unsigned kPairs = kLength / 2;
    CUBELET_NO_UNROLL
    for (unsigned item = threadIdx.x; item < kLength * kPairs; item += kThreads) {
      lift_columns<kLength>(length, curves, [&](int z) {
        return &shared_tile().at(z, item / kPairs, 2 * (item % kPairs));
      });
    }
  }
};

}  // namespace cubelet::cuda
