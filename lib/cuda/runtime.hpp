// Owners of CUDA's handles, and its errors as exceptions.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/volume.hpp"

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

using OwnedStream = std::unique_ptr<CUstream_st, Release<cudaStreamDestroy>>;
using Event = std::unique_ptr<CUevent_st, Release<cudaEventDestroy>>;

// By default it waits for the legacy default stream, where a caller may still be making its volume.
inline OwnedStream make_stream(unsigned flags = cudaStreamDefault) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, flags));
  return OwnedStream(stream);
}

// Its thread blocks start ahead of those that other kernels have waiting.
inline OwnedStream make_urgent_stream() {
  int highest = 0;
  check(cudaDeviceGetStreamPriorityRange(nullptr, &highest));
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, highest));
  return OwnedStream(stream);
}

inline Event make_event(unsigned flags = cudaEventDefault) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags));
  return Event(event);
}

// Both kinds grow when they must, in large steps, and then lose their content. cudaFree and
// cudaFreeHost wait for every stream, so growing calls neither.
inline size_t grown_capacity(size_t capacity, size_t size_bytes) {
  constexpr size_t kStep = size_t{1} << 20;
  return (std::max(size_bytes, capacity + capacity / 2) + kStep - 1) / kStep * kStep;
}

class DeviceBuffer {
 public:
  [[nodiscard]] std::byte* data() const { return memory_.get(); }

  // What `stream` has queued may still use the old memory, and what it queues next may use the new.
  std::byte* reserve(size_t size_bytes, cudaStream_t stream) {
    if (size_bytes <= capacity_) return data();
    const size_t capacity = grown_capacity(std::exchange(capacity_, 0), size_bytes);
    if (memory_) check(cudaFreeAsync(memory_.release(), stream));
    void* memory = nullptr;
    check(cudaMallocAsync(&memory, capacity, stream));
    memory_.reset(static_cast<std::byte*>(memory));
    capacity_ = capacity;
    return data();
  }

 private:
  std::unique_ptr<std::byte, Release<cudaFree>> memory_;
  size_t capacity_ = 0;
};

class PinnedBuffer {
 public:
  std::byte* reserve(size_t size_bytes) {
    if (size_bytes > capacity_) {
      const size_t capacity = grown_capacity(capacity_, size_bytes);
      auto& owner = memories_.emplace_back();
      void* memory = nullptr;
      check(cudaMallocHost(&memory, capacity));
      owner.reset(newest_ = static_cast<std::byte*>(memory));
      capacity_ = capacity;
    }
    return newest_;
  }

 private:
  std::vector<std::unique_ptr<std::byte, Release<cudaFreeHost>>> memories_;
  std::byte* newest_ = nullptr;
  size_t capacity_ = 0;
};

}  // namespace cubelet::cuda
