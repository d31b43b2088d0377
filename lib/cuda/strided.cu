// Copies between arrays of any strides, and gathers short runs from one.
#include "cuda/launch.hpp"

namespace cubelet::cuda {
namespace {

__global__ void copy_values(const __grid_constant__ StridedCopy copy, uint64_t count) {
  for (uint64_t i = uint64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count;
       i += uint64_t{gridDim.x} * blockDim.x) {
    const std::byte* from = copy.from;
    std::byte* to = copy.to;
    uint64_t rest = i;
    for (int axis = 3; axis >= 0; rest /= copy.shape[axis--]) {
      const auto at = static_cast<int64_t>(rest % copy.shape[axis]);
      from += at * copy.from_strides[axis];
      to += at * copy.to_strides[axis];
    }
    const auto move = [&]<class T>(T) {
      *reinterpret_cast<T*>(to) = *reinterpret_cast<const T*>(from);
    };
    if (((reinterpret_cast<uintptr_t>(from) | reinterpret_cast<uintptr_t>(to)) &
         (copy.value_size - 1)) != 0 ||
        copy.value_size < 4) {
      memcpy(to, from, copy.value_size);
    } else {
      copy.value_size == 4 ? move(uint32_t{}) : move(uint64_t{});
    }
  }
}

// A thread owns one value.
__global__ void gather_runs(const __grid_constant__ RunGathering runs) {
  const auto i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i >= runs.value_count) return;
  const std::byte* from =
      runs.values + runs.offset_bytes[i / runs.length] + i % runs.length * runs.pitch_bytes;
  const auto move = [&]<class T>(T) {
    reinterpret_cast<T*>(runs.to)[i] = *reinterpret_cast<const T*>(from);
  };
  if (runs.value_size == 1) move(uint8_t{});
  if (runs.value_size == 2) move(uint16_t{});
  if (runs.value_size == 4) move(uint32_t{});
  if (runs.value_size == 8) move(uint64_t{});
}

}  // namespace

cudaError_t launch_gathering(cudaStream_t stream, const RunGathering& runs) {
  constexpr int kThreads = 256;
  gather_runs<<<divide_up(runs.value_count, kThreads), kThreads, 0, stream>>>(runs);
  return cudaGetLastError();
}

cudaError_t launch_strided_copy(cudaStream_t stream, const StridedCopy& copy) {
  constexpr int kThreads = 256;
  const uint64_t count = copy.shape[0] * copy.shape[1] * copy.shape[2] * copy.shape[3];
  const auto blocks = static_cast<int>(clamp<uint64_t>(count / kThreads, 1, 1 << 16));
  copy_values<<<blocks, kThreads, 0, stream>>>(copy, count);
  return cudaGetLastError();
}

}  // namespace cubelet::cuda
