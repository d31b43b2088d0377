// Copies between arrays of any strides, and gathers short runs from one.
#include "cuda/launch.hpp"

namespace cubelet::cuda {
namespace {

constexpr int kPieceValues = 512;

// A warp owns a piece of a row.
template <class T>
__global__ void copy_values(const __grid_constant__ StridedCopy copy, uint64_t piece_count) {
  const uint64_t across = divide_up<uint64_t>(copy.shape[3], kPieceValues);
  for (uint64_t piece = (uint64_t{blockIdx.x} * blockDim.x + threadIdx.x) / 32; piece < piece_count;
       piece += uint64_t{gridDim.x} * blockDim.x / 32) {
    const auto first = static_cast<int64_t>(piece % across * kPieceValues);
    const std::byte* __restrict__ from = copy.from + first * copy.from_strides[3];
    std::byte* __restrict__ to = copy.to + first * copy.to_strides[3];
    uint64_t rest = piece / across;
    for (int axis = 2; axis >= 0; rest /= copy.shape[axis--]) {
      const auto at = static_cast<int64_t>(rest % copy.shape[axis]);
      from += at * copy.from_strides[axis];
      to += at * copy.to_strides[axis];
    }
    const auto count = static_cast<int>(min<uint64_t>(copy.shape[3] - first, kPieceValues));
    for (int x = threadIdx.x % 32; x < count; x += 256) {
      T values[8];
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        if (x + 32 * i < count)
          values[i] = *reinterpret_cast<const T*>(from + (x + 32 * i) * copy.from_strides[3]);
      }
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        if (x + 32 * i < count)
          *reinterpret_cast<T*>(to + (x + 32 * i) * copy.to_strides[3]) = values[i];
      }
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

cudaError_t launch_strided_copy(cudaStream_t stream, StridedCopy copy) {
  constexpr int kWarps = 8;
  // Rows that are far shorter than a warp give way to a longer axis.
  for (int axis = 2; axis >= 0 && copy.shape[3] < 16; --axis) {
    if (copy.shape[axis] <= copy.shape[3]) continue;
    std::swap(copy.shape[axis], copy.shape[3]);
    std::swap(copy.from_strides[axis], copy.from_strides[3]);
    std::swap(copy.to_strides[axis], copy.to_strides[3]);
  }
  const uint64_t count = copy.shape[0] * copy.shape[1] * copy.shape[2] *
                         divide_up<uint64_t>(copy.shape[3], kPieceValues);
  const auto blocks =
      static_cast<int>(clamp<uint64_t>(divide_up<uint64_t>(count, kWarps), 1, 1 << 16));
  const int size = copy.value_size;
  auto* kernel = size < 4 ? (size == 1 ? copy_values<uint8_t> : copy_values<uint16_t>)
                          : (size == 4 ? copy_values<uint32_t> : copy_values<uint64_t>);
  kernel<<<blocks, 32 * kWarps, 0, stream>>>(copy, count);
  return cudaGetLastError();
}

}  // namespace cubelet::cuda
