// What lets one function serve the host and the device.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define CUBELET_HOST_DEVICE __host__ __device__ __forceinline__
#define CUBELET_RARE __host__ __device__ __noinline__
#define CUBELET_STAGE CUBELET_RARE
#else
// Always inlined, so that the body is compiled for the instruction set of its caller.
#define CUBELET_HOST_DEVICE inline __attribute__((always_inline))
// Kept out of line, where it would bloat every loop that calls it.
#define CUBELET_RARE __attribute__((noinline))
// A long stage, which on a GPU is a function with registers of its own.
#define CUBELET_STAGE CUBELET_HOST_DEVICE
#endif

#ifdef __CUDA_ARCH__
#define CUBELET_UNROLL _Pragma("unroll")
#define CUBELET_UNROLL_4 _Pragma("unroll 4")
#define CUBELET_NO_UNROLL _Pragma("unroll 1")
#elif defined(__CUDACC__) || defined(CUBELET_SANITIZED)  // where unrolling only slows the build
#define CUBELET_UNROLL
#define CUBELET_UNROLL_4
#define CUBELET_NO_UNROLL
#else
#define CUBELET_UNROLL _Pragma("GCC unroll 32")
#define CUBELET_UNROLL_4
#define CUBELET_NO_UNROLL
#endif

// These join tests that have no effects. On a CPU, skipping the second would keep a loop scalar.
#ifdef __CUDACC__
#define CUBELET_BOTH(a, b) ((a) && (b))
#define CUBELET_EITHER(a, b) ((a) || (b))
#else
#define CUBELET_BOTH(a, b) static_cast<bool>(static_cast<int>(a) & static_cast<int>(b))
#define CUBELET_EITHER(a, b) static_cast<bool>(static_cast<int>(a) | static_cast<int>(b))
#endif

namespace cubelet {

// On the host, the memory of a batch belongs to one thread. Each returns what was there before.
template <class T>
CUBELET_HOST_DEVICE T atomic_add(T* place, T value) {
#ifdef __CUDA_ARCH__
  return atomicAdd(place, value);
#else
  const T before = *place;
  *place = before + value;
  return before;
#endif
}

// In a branch that is seldom taken. A GPU's compiler may otherwise always run it, however long it
// is, and then drop its results.
CUBELET_HOST_DEVICE void keep_branch() {
#ifdef __CUDA_ARCH__
  __syncwarp();
#endif
}

CUBELET_HOST_DEVICE void prefetch(const void* place) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.L2 [%0];" ::"l"(place));
#else
  __builtin_prefetch(place);
#endif
}

CUBELET_HOST_DEVICE void atomic_or(uint32_t* place, uint32_t bits) {
#ifdef __CUDA_ARCH__
  atomicOr(place, bits);
#else
  *place |= bits;
#endif
}

CUBELET_HOST_DEVICE uint64_t compare_and_swap(uint64_t* place, uint64_t expected, uint64_t value) {
#ifdef __CUDA_ARCH__
  return atomicCAS(reinterpret_cast<unsigned long long*>(place), expected, value);
#else
  const uint64_t before = *place;
  if (before == expected) *place = value;
  return before;
#endif
}

}  // namespace cubelet
