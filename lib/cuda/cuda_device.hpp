// The CUDA back end. A build without nvcc has these functions too, and finds no GPU.
#pragma once

#include <optional>

#include "codec/coder.hpp"

namespace cubelet::cuda {

// 0 if there is no driver, no GPU, or no CUDA in this build.
int device_count();

// The GPU whose memory holds `address`; none for host memory.
std::optional<int> device_of(const void* address);

struct Options {
  // Take the path of cards whose shared memory is smaller than a tile, whatever this card has.
  bool small_shared_memory = false;
};

// Starts CUDA (about 0.25 s). Throws Error (kNoDevice) with the reason why it cannot.
std::unique_ptr<Device> open_device(int index, const Options& options = {});

}  // namespace cubelet::cuda
