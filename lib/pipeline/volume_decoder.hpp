// Decodes the bricks that a region touches.
#pragma once

#include "core/error.hpp"
#include "pipeline/pass.hpp"

namespace cubelet::pipeline {

struct StoredBrick {
  cubelet_brick_form form = CUBELET_BRICK_ENCODED;
  ByteSpan bytes;
};

// Each of these runs on many threads at once, but for `damaged`.
struct DecodeIo {
  // The result may point into `storage`.
  std::function<StoredBrick(const Box& brick, Bytes& storage)> fetch;
  // The whole volume, if it is in memory. If not, and without `write`, the values are dropped.
  const Slab* volume = nullptr;
  Worker::HostAction write;
  // Without it, a bad brick ends the work.
  std::function<void(const Box& brick, const Error&)> damaged;
};

// What decoding will cost, in the unit of Context::wants_gpu.
inline uint64_t decoding_work(const Layout& layout) { return layout.cover().size() / 4; }

// Throws Error (kDamaged) if no brick of this layout can be so large.
void check_stored_size(const Layout& layout, uint64_t size_bytes);

// Returns the bytes fetched.
uint64_t decode_volume(Job& job, const Layout& layout, const DecodeIo& io);

}  // namespace cubelet::pipeline
