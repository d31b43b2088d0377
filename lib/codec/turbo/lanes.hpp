// Code for 32 lanes, written once. On a GPU a warp runs it, and each thread holds one lane's part.
// On a CPU each step is a loop over the lanes, which the compiler turns into vector code.
// Everything outside the steps is the same for all lanes, and all of them must reach each step.
#pragma once

#include "base/number.hpp"

#if defined(__clang__) || defined(__CUDACC__)
#define CUBELET_ANY_ORDER
#else
#define CUBELET_ANY_ORDER _Pragma("GCC ivdep")
#endif

namespace cubelet::turbo {

inline constexpr int kLanes = 32;

#ifdef __CUDA_ARCH__

// Rows that a warp asks memory for before it uses the first.
inline constexpr int kRowsAtOnce = 8;
template <class Word>
inline constexpr int kPlainRowsAtOnce = sizeof(Word) == 8 ? 16 : 32;

template <class T>
struct Lanes {
  T own;
  __device__ T& operator[](int) { return own; }
  __device__ const T& operator[](int) const { return own; }
  __device__ T of(int lane) const { return __shfl_sync(~0U, own, lane); }
};

template <class Step>
CUBELET_HOST_DEVICE void each_lane(Step step) {
  step(static_cast<int>(threadIdx.x % kLanes));
}

template <class Step>
CUBELET_HOST_DEVICE void each_lane_in_turn(Step step) {
  each_lane(step);
}

CUBELET_HOST_DEVICE void sync_lanes() { __syncwarp(); }

template <class Part, class Join>
CUBELET_HOST_DEVICE auto join_lanes(Part part, Join join) {
  auto value = part(static_cast<int>(threadIdx.x % kLanes));
  CUBELET_UNROLL
  for (int span = 16; span > 0; span /= 2) value = join(value, __shfl_xor_sync(~0U, value, span));
  return value;
}

template <class Test>
CUBELET_HOST_DEVICE uint32_t lanes_where(Test test) {
  return __ballot_sync(~0U, test(static_cast<int>(threadIdx.x % kLanes)));
}

// Sets `before` to the sum of `first` and the parts of earlier lanes, and returns that after all.
template <class Part>
CUBELET_HOST_DEVICE uint32_t running_sum(uint32_t first, Lanes<uint32_t>& before, Part part) {
  const uint32_t own = part(static_cast<int>(threadIdx.x % kLanes));
  uint32_t sum = own;
  CUBELET_UNROLL
  for (int span = 1; span < kLanes; span *= 2) {
    // The instruction says whether there is such a lane, which the compiler would work out again.
    asm volatile(
        "{ .reg .u32 other; .reg .pred is_there;\n"
        "shfl.sync.up.b32 other|is_there, %0, %1, 0, -1;\n"
        "@is_there add.u32 %0, %0, other; }"
        : "+r"(sum)
        : "r"(span));
  }
  before.own = first + sum - own;
  return first + __shfl_sync(~0U, sum, kLanes - 1);
}

// Lanes past the row's end repeat its last value.
template <class Word, class Bits>
CUBELET_HOST_DEVICE void load_row(const Bits* row, int length, Lanes<Word>& words) {
  words.own = __ldg(row + min<int>(threadIdx.x % kLanes, length - 1));
}

template <class Word, class Bits>
CUBELET_HOST_DEVICE void store_row(const Lanes<Word>& words, int length, Bits* row) {
  const auto lane = static_cast<int>(threadIdx.x % kLanes);
  if (lane < length) __stcs(row + lane, static_cast<Bits>(words.own));
}

// `count` rows of `length` values. Most take one instruction to find, where the compiler's own
// arithmetic took eight.
template <class Bits>
class PlaneRows {
 public:
  __device__ PlaneRows(Bits* first, int64_t pitch, int count, int length, int64_t /*next_plane*/)
      : column_(first + min<int>(threadIdx.x % kLanes, length - 1)),
        pitch_(pitch),
        count_(count),
        near_count_(static_cast<uint64_t>(pitch) >> 28 == 0 ? count : 0),
        is_inside_(static_cast<int>(threadIdx.x % kLanes) < length) {}

  // Rows past the end repeat the last. They pass by the level 1 cache, of which the tiles leave
  // little.
  template <class Word, int kRows>
  __device__ void load(int first, Lanes<Word> (&words)[kRows]) const {
    if (first + kRows <= near_count_) {
      const Bits* top = below(column_, first);
      CUBELET_UNROLL
      for (int i = 0; i < kRows; ++i) words[i].own = __ldcg(below(top, i));
    } else {
      CUBELET_UNROLL
      for (int i = 0; i < kRows; ++i)
        words[i].own = __ldcg(column_ + min(first + i, count_ - 1) * pitch_);
    }
  }

  template <class Word, int kRows>
  __device__ void store(int first, const Lanes<Word> (&words)[kRows]) const {
    if (is_inside_ && first + kRows <= near_count_) {
      const Bits* top = below(column_, first);
      CUBELET_UNROLL
      for (int i = 0; i < kRows; ++i) __stcs(below(top, i), static_cast<Bits>(words[i].own));
    } else if (is_inside_) {
      CUBELET_UNROLL
      for (int i = 0; i < kRows; ++i) {
        if (first + i < count_)
          __stcs(column_ + (first + i) * pitch_, static_cast<Bits>(words[i].own));
      }
    }
  }

 private:
  __device__ Bits* below(const Bits* place, int rows) const {
    return reinterpret_cast<Bits*>(multiply_add(static_cast<uint32_t>(pitch_), rows * sizeof(Bits),
                                                reinterpret_cast<uint64_t>(place)));
  }

  Bits* column_;
  int64_t pitch_;
  int count_, near_count_;
  bool is_inside_;
};

#else

inline constexpr int kRowsAtOnce = 1;
template <class Word>
inline constexpr int kPlainRowsAtOnce = 1;

template <class T>
struct Lanes {
  alignas(64) T all[kLanes];
  CUBELET_HOST_DEVICE T& operator[](int lane) { return all[lane]; }
  CUBELET_HOST_DEVICE const T& operator[](int lane) const { return all[lane]; }
  [[nodiscard]] CUBELET_HOST_DEVICE T of(int lane) const { return all[lane & (kLanes - 1)]; }
};

// No lane may touch what another writes.
template <class Step>
CUBELET_HOST_DEVICE void each_lane(Step step) {
  CUBELET_ANY_ORDER
  for (int lane = 0; lane < kLanes; ++lane) step(lane);
}

// For steps that are no vector code, or that use atomic_or.
template <class Step>
CUBELET_HOST_DEVICE void each_lane_in_turn(Step step) {
  for (int lane = 0; lane < kLanes; ++lane) step(lane);
}

CUBELET_HOST_DEVICE void sync_lanes() {}

// Joins by an operation that changes nothing if a part comes twice.
template <class Part, class Join>
CUBELET_HOST_DEVICE auto join_lanes(Part part, Join join) {
  auto value = part(0);
  for (int lane = 0; lane < kLanes; ++lane) value = join(value, part(lane));
  return value;
}

template <class Test>
CUBELET_HOST_DEVICE uint32_t lanes_where(Test test) {
  uint32_t lanes = 0;
  for (int lane = 0; lane < kLanes; ++lane) lanes |= static_cast<uint32_t>(test(lane)) << lane;
  return lanes;
}

template <class Part>
CUBELET_HOST_DEVICE uint32_t running_sum(uint32_t first, Lanes<uint32_t>& before, Part part) {
  for (int lane = 0; lane < kLanes; ++lane) {
    before[lane] = first;
    first += part(lane);
  }
  return first;
}

template <class Word, class Bits>
CUBELET_HOST_DEVICE void load_row(const Bits* row, int length, Lanes<Word>& words) {
  if (length == kLanes) return each_lane([&](int x) { words[x] = row[x]; });
  const Bits last = row[length - 1];
  each_lane([&](int x) { words[x] = x < length ? row[x] : last; });
}

template <class Word, class Bits>
CUBELET_HOST_DEVICE void store_row(const Lanes<Word>& words, int length, Bits* row) {
  if (length == kLanes) return each_lane([&](int x) { row[x] = static_cast<Bits>(words[x]); });
  for (int x = 0; x < length; ++x) row[x] = static_cast<Bits>(words[x]);
}

template <class Bits>
struct PlaneRows {
  template <class Word>
  CUBELET_HOST_DEVICE void load(int y, Lanes<Word> (&words)[1]) const {
    load_row(reach(y), length, words[0]);
  }
  template <class Word>
  CUBELET_HOST_DEVICE void store(int y, const Lanes<Word> (&words)[1]) const {
    store_row(words[0], length, reach(y));
  }

  // Rows are too short for the processor to foresee, so each fetches its like in the next plane. A
  // whole block would not stay in the cache where pitches are powers of two.
  [[nodiscard]] CUBELET_HOST_DEVICE Bits* reach(int y) const {
    constexpr int kLineValues = 64 / sizeof(Bits);
    Bits* const row = first + y * pitch;
    CUBELET_UNROLL
    for (int x = 0; x < kLanes + kLineValues; x += kLineValues)
      __builtin_prefetch(row + next_plane + min(x, length - 1), /*rw=*/0, /*locality=*/2);
    return row;
  }

  Bits* first;
  int64_t pitch;
  int count, length;
  int64_t next_plane;  // how far off it is, or 0 if there is none
};

#endif

// Cards from sm_80 on have an instruction for each of these, on 32 bits.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define CUBELET_IN_ONE_STEP(instruction)                                   \
  if constexpr (std::is_same_v<decltype(part(0)), uint32_t>)               \
    return instruction(~0U, part(static_cast<int>(threadIdx.x % kLanes))); \
  else
// The lower halves decide among the lanes whose upper half has won.
#define CUBELET_BY_HALVES(instruction, loser)                                                   \
  if constexpr (std::is_same_v<decltype(part(0)), uint64_t>) {                                  \
    const uint64_t own = part(static_cast<int>(threadIdx.x % kLanes));                          \
    const uint32_t upper = instruction(~0U, static_cast<uint32_t>(own >> 32));                  \
    return uint64_t{upper} << 32 |                                                              \
           instruction(~0U, own >> 32 == upper ? static_cast<uint32_t>(own) : uint32_t{loser}); \
  } else
#else
#define CUBELET_IN_ONE_STEP(instruction)
#define CUBELET_BY_HALVES(instruction, loser)
#endif

template <class Part>
CUBELET_HOST_DEVICE auto least_of_lanes(Part part) {
  CUBELET_IN_ONE_STEP(__reduce_min_sync)
  CUBELET_BY_HALVES(__reduce_min_sync, ~0U)
  return join_lanes(part, [](auto a, auto b) { return min(a, b); });
}

template <class Part>
CUBELET_HOST_DEVICE auto most_of_lanes(Part part) {
  CUBELET_IN_ONE_STEP(__reduce_max_sync)
  CUBELET_BY_HALVES(__reduce_max_sync, 0)
  return join_lanes(part, [](auto a, auto b) { return max(a, b); });
}

template <class Part>
CUBELET_HOST_DEVICE auto or_of_lanes(Part part) {
  CUBELET_IN_ONE_STEP(__reduce_or_sync)
  return join_lanes(part, [](auto a, auto b) { return a | b; });
}

template <class Part>
CUBELET_HOST_DEVICE auto sum_of_lanes(Part part) {
#ifdef __CUDA_ARCH__
  CUBELET_IN_ONE_STEP(__reduce_add_sync)
  return join_lanes(part, [](auto a, auto b) { return a + b; });
#else
  decltype(part(0)) sum = 0;
  for (int lane = 0; lane < kLanes; ++lane) sum += part(lane);
  return sum;
#endif
}

#undef CUBELET_IN_ONE_STEP
#undef CUBELET_BY_HALVES

// The end of a loop that takes kRows of a plane's rows at once. The compiler should see a single
// turn.
template <int kRows>
CUBELET_HOST_DEVICE int rows_to_pass(int count) {
  return kRows < kLanes ? count : 1;
}

template <class Step>
CUBELET_HOST_DEVICE void in_first_lane(Step step) {
#ifdef __CUDA_ARCH__
  if (threadIdx.x % kLanes != 0) return;
#endif
  step();
}

CUBELET_HOST_DEVICE uint32_t ones_in(uint32_t word) {
#ifdef __CUDA_ARCH__
  return __popc(word);
#else
  return __builtin_popcount(word);
#endif
}

// Of a bit for each of kRowsAtOnce rows. GCC makes no vector code of a test of the lowest bit.
CUBELET_HOST_DEVICE bool has_row(uint32_t rows, int i) {
  return (kRowsAtOnce == 1 ? rows : rows >> i & 1) != 0;
}

// `count` is 0 to 32.
CUBELET_HOST_DEVICE uint32_t first_bits(int count) { return count >= 32 ? ~0U : (1U << count) - 1; }

// Those of `a` where `mask` has ones, and else those of `b`. With a constant mask, a GPU's compiler
// would make two instructions of it.
CUBELET_HOST_DEVICE uint32_t chosen_bits(uint32_t mask, uint32_t a, uint32_t b) {
#ifdef __CUDA_ARCH__
  asm("lop3.b32 %0, %0, %1, %2, 0xe4;" : "+r"(a) : "r"(b), "r"(mask));
  return a;
#else
  return (a & mask) | (b & ~mask);
#endif
}

// The 32 bits from bit `skip` of `low` on; only the last five bits of `skip` count.
CUBELET_HOST_DEVICE uint32_t bits_from(uint32_t low, uint32_t high, uint32_t skip) {
#ifdef __CUDA_ARCH__
  return __funnelshift_r(low, high, skip);
#else
  return low >> (skip & 31) | high << 1 << (~skip & 31);
#endif
}

}  // namespace cubelet::turbo
