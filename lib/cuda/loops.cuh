// The loops and reductions of codec/blocks/team.hpp for one thread block of kWarps warps.
#pragma once

#include "codec/blocks/team.hpp"

#define CUBELET_DEVICE __device__ __forceinline__

namespace cubelet::cuda {

inline constexpr unsigned kAllLanes = ~0U;

// A pointer that was read from memory could lead anywhere, as far as the compiler knows.
template <class T>
CUBELET_DEVICE T* in_global(T* pointer) {
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

// The sum over this lane and those before it, in each group of kWidth lanes.
template <int kWidth = 32, class T>
CUBELET_DEVICE T sum_through_lane(T value) {
  CUBELET_UNROLL
  for (int span = 1; span < kWidth; span *= 2) {
    const T before = __shfl_up_sync(kAllLanes, value, span, kWidth);
    if ((threadIdx.x & (kWidth - 1)) >= span) value += before;
  }
  return value;
}

// Bit j of lane i changes places with bit i of lane j.
CUBELET_DEVICE uint32_t transposed(uint32_t bits) {
  CUBELET_UNROLL
  for (int span = 16; span > 0; span /= 2) {
    const uint32_t low = kAllLanes / ((1U << span) + 1);
    const bool is_upper = (threadIdx.x & span) != 0;
    const uint32_t kept = is_upper ? ~low : low;
    const uint32_t other = __shfl_xor_sync(kAllLanes, bits, span);
    bits = (bits & kept) | (__funnelshift_l(other, other, is_upper ? 32 - span : span) & ~kept);
  }
  return bits;
}

// Reductions over a warp. Newer cards have an instruction for each, on 32 bits.
template <class T, class Combine>
CUBELET_DEVICE T reduce_in_warp(T value, Combine combine) {
  if constexpr (requires { Combine::in_warp(value); }) {
    return Combine::in_warp(value);
  } else {
    CUBELET_UNROLL
    for (int span = 16; span > 0; span /= 2)
      value = combine(value, __shfl_xor_sync(kAllLanes, value, span));
    return value;
  }
}

template <class T>
concept WarpWord =
#if __CUDA_ARCH__ >= 800
    std::is_integral_v<T> && sizeof(T) == 4;
#else
    false;
#endif

#define CUBELET_REDUCTION(Name, expression, instruction) \
  struct Name {                                          \
    template <class T>                                   \
    CUBELET_DEVICE T operator()(T a, T b) const {        \
      return expression;                                 \
    }                                                    \
    template <WarpWord T>                                \
    CUBELET_DEVICE static T in_warp(T value) {           \
      return instruction(kAllLanes, value);              \
    }                                                    \
  }
CUBELET_REDUCTION(Sum, a + b, __reduce_add_sync);
CUBELET_REDUCTION(Least, min(a, b), __reduce_min_sync);
CUBELET_REDUCTION(Most, max(a, b), __reduce_max_sync);
CUBELET_REDUCTION(AnyBits, a | b, __reduce_or_sync);

// In loops over a shape, lane x of warp y walks along z: rows are coalesced in global memory, and
// free of bank conflicts in shared memory.
template <int kWarpCount>
struct GpuLoops {
  static constexpr bool kSolo = false;
  static constexpr int kWarps = kWarpCount;
  static constexpr int kThreads = 32 * kWarps;

  CUBELET_DEVICE static int thread() { return static_cast<int>(threadIdx.x); }
  CUBELET_DEVICE static int lane() { return thread() & 31; }
  CUBELET_DEVICE static int warp() { return thread() >> 5; }
  // By a whole warp. The compiler then knows that branches on it do not part the lanes, which can
  // halve a stage's instructions.
  CUBELET_DEVICE static int uniform_warp() { return __shfl_sync(kAllLanes, warp(), 0); }
  CUBELET_DEVICE static bool is_first_lane() { return lane() == 0; }
  CUBELET_DEVICE static void wait() { __syncthreads(); }

  template <class Body>
  CUBELET_DEVICE static void lanes(int count, Body body) {
    if (lane() < count) body(lane());
  }
  template <class Body>
  CUBELET_DEVICE static void spread(int count, Body body) {
    for (int x = lane(); x < count; x += 32) body(x);
  }
  template <class Body>
  CUBELET_DEVICE static void few(int count, Body body) {
    CUBELET_UNROLL
    for (int i = 0; i < count; ++i) body(i);
  }
  template <class Body>
  CUBELET_DEVICE static void items(int count, Body body) {
    CUBELET_NO_UNROLL
    for (int i = thread(); i < count; i += kThreads) body(i);
    wait();
  }
  template <class Body>
  CUBELET_DEVICE static void tasks(int count, Body body) {
    items(count, body);
  }
  template <class Body>
  CUBELET_DEVICE static void rows(int count, Body body) {
    CUBELET_NO_UNROLL
    for (int row = uniform_warp(); row < count; row += kWarps) body(row);
    wait();
  }
  template <class Body>
  CUBELET_DEVICE static void once(Body body) {
    if (thread() == 0) body();
    wait();
  }
  template <class... Bodies>
  CUBELET_DEVICE static void single_thread_tasks(Bodies... bodies) {
    int single_thread_task = 0;
    ((thread() == 32 * (single_thread_task++ % kWarps) ? bodies() : void()), ...);
    wait();
  }
  template <class Body>
  CUBELET_DEVICE static auto share(Body body) {
    using T = decltype(body());
    once([&] { *slots<T>() = body(); });
    const T result = *slots<T>();
    wait();
    return result;
  }
  template <class Where, class Body>
  CUBELET_DEVICE static void each(const Where& where, Body body) {
    const Shape shape = shape_of(where);
    rows(shape.y, [&](int y) {
      if (lane() >= shape.x) return;
#pragma unroll 8
      for (int z = 0; z < shape.z; ++z) body(z, y, lane());
    });
  }
  template <class Body>
  CUBELET_DEVICE static void each_packed(Shape shape, Body body) {
    if (shape.z * shape.y * shape.x == 0) return;
    const int x_bits = bit_length(static_cast<uint32_t>(shape.x - 1));
    const int y_bits = bit_length(static_cast<uint32_t>(shape.y - 1));
    items(shape.z << y_bits << x_bits, [&](int i) {
      const int y = i >> x_bits & ((1 << y_bits) - 1);
      const int x = i & ((1 << x_bits) - 1);
      if (y < shape.y && x < shape.x) body(i >> x_bits >> y_bits, y, x);
    });
  }
  template <class Where, class Fetch, class Use>
  CUBELET_DEVICE static void map(const Where& where, Fetch fetch, Use use) {
    const Shape shape = shape_of(where);
    rows(shape.y, [&](int y) {
      if (lane() >= shape.x) return;
      fetch_ahead<16>(
          shape.z, [&](int z) { return fetch(z, y, lane()); },
          [&](int z, auto fetched) { use(z, y, lane(), fetched); });
    });
  }
  template <class Fetch, class Use>
  CUBELET_DEVICE static void plane(const View& values, int /*z*/, Fetch fetch, Use use) {
    if (lane() >= values.shape.x) return;
    fetch_ahead<16>(
        values.shape.y, [&](int y) { return fetch(y, lane()); },
        [&](int y, auto fetched) { use(y, lane(), fetched); });
  }
  // Each lane gathers its own column's bits, and then the warp turns them into rows.
  template <class Fetch, class Test>
  CUBELET_DEVICE static void mark(const View& values, int z, Fetch fetch, Test test,
                                  uint32_t* marks) {
    uint32_t bits = 0;
    plane(values, z, fetch,
          [&](int y, int x, auto fetched) { bits |= (test(y, x, fetched) ? 1U : 0U) << y; });
    marks[lane()] = transposed(bits);
    __syncwarp();
  }
  template <class Body>
  CUBELET_DEVICE static void marked_in_plane(int count, uint32_t* marks, const uint32_t* hidden,
                                             Body body) {
    if (lane() >= count) return;
    for (uint32_t left = marks[lane()] &= ~hidden[lane()]; left != 0; left &= left - 1) {
      body(lane(), trailing_zeros(left));
    }
  }
  template <class Body>
  CUBELET_DEVICE static void marked(const uint32_t* marks, Body body) {
    items(kBlockRows, [&](int row) {
      for (uint32_t left = marks[row]; left != 0; left &= left - 1)
        body(row * kEdge + trailing_zeros(left));
    });
  }

  template <class T>
  CUBELET_DEVICE static T sum(T value) {
    return reduce(value, T{0}, Sum());
  }
  template <class T>
  CUBELET_DEVICE static T least(T value) {
    return reduce(value, value, Least());
  }
  template <class T>
  CUBELET_DEVICE static T most(T value) {
    return reduce(value, value, Most());
  }
  template <class T>
  CUBELET_DEVICE static T any_bits(T value) {
    return reduce(value, value, AnyBits());
  }

  template <class T>
  CUBELET_DEVICE static T sum_of_lanes(T value) {
    return reduce_in_warp(value, Sum());
  }
  template <class T>
  CUBELET_DEVICE static T least_of_lanes(T value) {
    return reduce_in_warp(value, Least());
  }

  struct Prefix {
    uint32_t before;  // the sum over the threads before this one
    uint32_t total;
  };

  // `room` has kWarps words for each count, and is in use until the next barrier.
  template <int kCount>
  CUBELET_DEVICE static void prefixes(const uint32_t (&counts)[kCount], uint32_t* room,
                                      Prefix (&sums)[kCount]) {
    CUBELET_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const uint32_t through = sum_through_lane(counts[i]);
      if (lane() == 31) room[i * kWarps + warp()] = through;
      sums[i].before = through - counts[i];
    }
    wait();
    CUBELET_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const uint32_t of_warp = lane() < kWarps ? room[i * kWarps + lane()] : 0;
      sums[i].before += sum_of_lanes(lane() < warp() ? of_warp : 0);
      sums[i].total = sum_of_lanes(of_warp);
    }
  }

  template <class Size, class Use>
  CUBELET_DEVICE static int scan_lanes(int count, Size size, Use use) {
    int total = 0;
    for (int i = lane(); i - lane() < count; i += 32) {
      const int own = i < count ? size(i) : 0;
      const int through = sum_through_lane(own);
      if (i < count) use(i, total + through - own);
      total += __shfl_sync(kAllLanes, through, 31);
    }
    return total;
  }

  template <class Size, class Use>
  CUBELET_DEVICE static int scan(int count, Size size, Use use) {
    int total = 0;
    CUBELET_NO_UNROLL
    for (int i = thread(); i - thread() < count; i += kThreads) {
      const int own = i < count ? size(i) : 0;
      Prefix sums[1];
      prefixes({static_cast<uint32_t>(own)}, slots<uint32_t>(), sums);
      if (i < count) use(i, total + static_cast<int>(sums[0].before), own);
      total += static_cast<int>(sums[0].total);
      wait();
    }
    return total;
  }

  // A warp takes 512 bytes at a time. The word after a source's last must be readable.
  template <class Describe>
  CUBELET_DEVICE static void copy_all(int count, Describe describe) {
    constexpr int kStride = 512;
    const Move own = lane() < count ? describe(lane()) : Move{};
    const uint32_t strides = divide_up<uint32_t>(own.from.size, kStride);
    const uint32_t ends = sum_through_lane(strides);
    const uint32_t total = __shfl_sync(kAllLanes, ends, 31);
    for (uint32_t stride = uniform_warp(); stride < total; stride += kWarps) {
      const int owner = __popc(__ballot_sync(kAllLanes, ends <= stride));
      const uint32_t start = (stride - __shfl_sync(kAllLanes, ends - strides, owner)) * kStride;
      const auto of_owner = [&](uint8_t* place) {
        return reinterpret_cast<uint8_t*>(
                   __shfl_sync(kAllLanes, reinterpret_cast<uintptr_t>(place), owner)) +
               start;
      };
      copy_in_warp(of_owner(own.from.data), of_owner(own.to),
                   static_cast<int>(min<uint32_t>(
                       __shfl_sync(kAllLanes, own.from.size, owner) - start, kStride)));
    }
    wait();
  }

 private:
  CUBELET_DEVICE static Shape shape_of(Shape shape) { return shape; }
  CUBELET_DEVICE static Shape shape_of(const View& values) { return values.shape; }

  CUBELET_DEVICE static void copy_in_warp(const uint8_t* from, uint8_t* to, int size) {
    const int head = min(static_cast<int>(-reinterpret_cast<uintptr_t>(to) & 3), size);
    const int word_count = (size - head) / 4;
    const auto skip = static_cast<int>(reinterpret_cast<uintptr_t>(from + head) & 3);
    const auto* source = reinterpret_cast<const uint32_t*>(from + head - skip);
    uint32_t words[4];
    CUBELET_UNROLL
    for (int k = 0; k < 4; ++k) {
      const int i = lane() + 32 * k;
      if (i < word_count) words[k] = __funnelshift_r(source[i], source[i + 1], 8 * skip);
    }
    const int loose = lane() < head ? lane() : lane() + 4 * word_count;
    if (loose < size) to[loose] = from[loose];
    CUBELET_UNROLL
    for (int k = 0; k < 4; ++k) {
      if (lane() + 32 * k < word_count)
        reinterpret_cast<uint32_t*>(to + head)[lane() + 32 * k] = words[k];
    }
  }

  CUBELET_DEVICE static uint64_t* slot_memory() {
    __shared__ uint64_t memory[kWarps];
    return memory;
  }
  template <class T>
  CUBELET_DEVICE static T* slots() {
    static_assert(sizeof(T) <= 8);
    return reinterpret_cast<T*>(slot_memory());
  }

  // `neutral` stands in for the warps that a small block lacks.
  template <class T, class Combine>
  CUBELET_DEVICE static T reduce(T value, T neutral, Combine combine) {
    value = reduce_in_warp(value, combine);
    if (is_first_lane()) slots<T>()[warp()] = value;
    wait();
    value = lane() < kWarps ? slots<T>()[lane()] : neutral;
    wait();
    return reduce_in_warp(value, combine);
  }

  // On an H100, the wavelet runs 17% faster with 16 loads in flight than with 8.
  template <int kLoadsInFlight, class Fetch, class Use>
  CUBELET_DEVICE static void fetch_ahead(int count, Fetch fetch, Use use) {
    int i = 0;
    CUBELET_NO_UNROLL
    for (; i + kLoadsInFlight <= count; i += kLoadsInFlight) {
      decltype(fetch(0)) fetched[kLoadsInFlight];
      CUBELET_UNROLL
      for (int k = 0; k < kLoadsInFlight; ++k) fetched[k] = fetch(i + k);
      CUBELET_UNROLL
      for (int k = 0; k < kLoadsInFlight; ++k) use(i + k, fetched[k]);
    }
    constexpr int kFewInFlight = 4;
    CUBELET_NO_UNROLL
    for (; i < count; i += kFewInFlight) {
      decltype(fetch(0)) fetched[kFewInFlight];
      CUBELET_UNROLL
      for (int k = 0; k < kFewInFlight; ++k) fetched[k] = fetch(min(i + k, count - 1));
      CUBELET_UNROLL
      for (int k = 0; k < kFewInFlight; ++k) {
        if (i + k < count) use(i + k, fetched[k]);
      }
    }
  }
};

}  // namespace cubelet::cuda
