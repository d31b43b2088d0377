// What lets one function serve the host and the device.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define CUBELET_SHARED __host__ __device__ __forceinline__
#else
// Always inlined, so that the body is compiled for the instruction set of its caller.
#define CUBELET_SHARED inline __attribute__((always_inline))
#endif

#ifdef __CUDA_ARCH__
#define CUBELET_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define CUBELET_UNROLL
#else
#define CUBELET_UNROLL _Pragma("GCC unroll 32")
#endif
