// One batch as the host sees it: lays its records out in an Engine's memory, and runs steps on
// them.
#pragma once

#include "codec/engine.hpp"

namespace cubelet {

BrickJob brick_job(const View& values, int frame_count, int64_t frame_pitch);

// Its `planes` are left in `scales`.
BrickJob encoder_job(const EncodeJob& brick, const EncodeSettings& settings, Body body,
                     std::vector<Scale>& scales);
Batch batch_of(const EncodeSettings& settings);

uint64_t total_bytes(std::span<const PlacedBrick> bricks);
// Takes the start of `room` for the bricks, and adds them to `placed`. Throws Error
// (kInvalidArgument) if they do not fit.
std::byte* claim(std::span<std::byte>& room, std::span<const PlacedBrick> bricks,
                 std::vector<PlacedBrick>& placed);

class BatchRun {
 public:
  // Each job's `planes` are in the host's memory, and last as long as this does. A batch that only
  // surveys needs no pool, nor the records of its blocks.
  BatchRun(Engine& engine, const Batch& settings, std::vector<BrickJob> jobs, uint64_t pool_bytes);

  // Runs the steps from the start, again with a larger pool for as long as it is spent. Returns the
  // bytes of it that they used.
  uint64_t run(std::span<const Step> steps);
  // Runs more steps, which take nothing from the pool, after changes to jobs() or batch().
  void queue(std::span<const Step> steps);

  [[nodiscard]] Batch& batch() { return batch_; }
  [[nodiscard]] std::span<BrickJob> jobs() const {
    return {on_host<BrickJob>(batch_.jobs), count()};
  }
  [[nodiscard]] std::span<const Outcome> outcomes() const {
    return {on_host<Outcome>(batch_.outcomes), count()};
  }

 private:
  [[nodiscard]] size_t count() const { return batch_.brick_count; }
  template <class T>
  [[nodiscard]] T* on_host(const T* place) const {
    return reinterpret_cast<T*>(host_ + (reinterpret_cast<const std::byte*>(place) - device_));
  }

  Engine& engine_;
  Batch batch_;
  uint64_t pool_bytes_;
  // The records start with what the host reads, and then what it writes. It has a copy of both.
  std::byte* device_ = nullptr;
  std::byte* host_ = nullptr;
  size_t read_bytes_ = 0;
  size_t shared_bytes_ = 0;
};

}  // namespace cubelet
