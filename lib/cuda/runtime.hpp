// Owners of CUDA's handles, and its errors as exceptions.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <memory>

#include "core/error.hpp"
#include "core/volume.hpp"

namespace cubelet::cuda {

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report it again
  throw Error(status == cudaErrorMemoryAllocation ? Fault::kDeviceMemory : Fault::kDeviceFailure,
              std::string("CUDA: ") + cudaGetErrorString(status));
}

template <auto kRelease>
struct Release {
  template <class Handle>
  void operator()(Handle handle) const {
    kRelease(handle);
  }
};

using Stream = std::unique_ptr<CUstream_st, Release<cudaStreamDestroy>>;
using Event = std::unique_ptr<CUevent_st, Release<cudaEventDestroy>>;

// By default it waits for the legacy default stream, where a caller may still be making its volume.
inline Stream make_stream(unsigned flags = cudaStreamDefault) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, flags));
  return Stream(stream);
}

inline Event make_event(unsigned flags = cudaEventDefault) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags));
  return Event(event);
}

// Memory that grows when it must, and then loses its content. Allocating stalls every stream, so it
// grows in large steps.
template <cudaError_t (*kAllocate)(void**, size_t), auto kRelease>
class Buffer {
 public:
  [[nodiscard]] std::byte* data() const { return memory_.get(); }
  [[nodiscard]] size_t capacity() const { return capacity_; }

  std::byte* reserve(size_t size_bytes) {
    if (size_bytes <= capacity_) return data();
    constexpr size_t kStep = size_t{1} << 20;
    const size_t capacity =
        (std::max(size_bytes, capacity_ + capacity_ / 2) + kStep - 1) / kStep * kStep;
    memory_.reset();
    capacity_ = 0;
    void* memory = nullptr;
    check(kAllocate(&memory, capacity));
    memory_.reset(static_cast<std::byte*>(memory));
    capacity_ = capacity;
    return data();
  }

 private:
  std::unique_ptr<std::byte, Release<kRelease>> memory_;
  size_t capacity_ = 0;
};

using DeviceBuffer = Buffer<cudaMalloc, cudaFree>;
using PinnedBuffer = Buffer<cudaMallocHost, cudaFreeHost>;

}  // namespace cubelet::cuda
