// What lets one function serve the host and the device.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define CUBELET_HOST_DEVICE __host__ __device__ __forceinline__
#define CUBELET_RARE __host__ __device__ __noinline__
#else
// Always inlined, so that the body is compiled for the instruction set of its caller.
#define CUBELET_HOST_DEVICE inline __attribute__((always_inline))
// Kept out of line, where it would bloat every loop that calls it.
#define CUBELET_RARE __attribute__((noinline))
#endif

#ifdef __CUDA_ARCH__
#define CUBELET_UNROLL _Pragma("unroll")
#define CUBELET_NO_UNROLL _Pragma("unroll 1")
#elif defined(__CUDACC__) || defined(CUBELET_SANITIZED)  // where unrolling only slows the build
#define CUBELET_UNROLL
#define CUBELET_NO_UNROLL
#else
#define CUBELET_UNROLL _Pragma("GCC unroll 32")
#define CUBELET_NO_UNROLL
#endif
