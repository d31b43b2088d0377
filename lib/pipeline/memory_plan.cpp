#include "pipeline/memory_plan.hpp"

#include <algorithm>

#include "base/number.hpp"

namespace cubelet::pipeline {
namespace {

constexpr uint64_t kGpuCoderHostBytes = uint64_t{10} << 20;
constexpr uint64_t kCpuCoderBytes = uint64_t{2} << 20;
constexpr uint64_t kOverdrawnBricks = 4;

uint64_t less(uint64_t a, uint64_t b) { return a - std::min(a, b); }

int how_many_fit(uint64_t memory_bytes, uint64_t bytes_each, int most) {
  return static_cast<int>(std::clamp<uint64_t>(memory_bytes / bytes_each, 1, most));
}

uint64_t free_bytes(uint64_t memory_bytes, uint64_t held_bytes) {
  return less(usable_bytes(memory_bytes), held_bytes);
}

// A callback holds a source chunk as it is stored and as it is inflated, beside our own buffer.
uint64_t transfer_bytes(uint64_t chunk_bytes) {
  return 2 * chunk_bytes + std::max(chunk_bytes, kPieceBytes);
}

class Planner {
 public:
  Planner(const Layout& layout, const Grid& slabs, uint64_t slab_bytes, const PassMeans& means)
      : layout_(layout), slabs_(slabs), slab_bytes_(slab_bytes), means_(means) {}

  [[nodiscard]] MemoryPlan best() const {
    MemoryPlan plan = overlapped();
    if (!means_.gpu_bytes && slab_bytes_ > 0 && plan.slots == 1) {
      if (const MemoryPlan other = in_turns(); other.thread_count >= plan.thread_count)
        plan = other;
    }
    if (plan.thread_count > 1) plan.overdraft_bytes = kOverdrawnBricks * brick_bytes_;
    return plan;
  }

 private:
  // Slabs are read or written while others are coded, as far as memory is left for them. Each
  // thread has a brick for its result and one for its next input.
  [[nodiscard]] MemoryPlan overlapped() const {
    MemoryPlan plan;
    if (slab_bytes_ > 0) {
      plan.max_transfers = max_transfers(chunk_bytes_, spare_bytes_ / 2, means_.thread_count);
      plan.host_bytes = plan.max_transfers * transfer_bytes(chunk_bytes_);
    }
    uint64_t spare = less(spare_bytes_, plan.host_bytes);
    const uint64_t own_bytes =
        means_.gpu_bytes ? kGpuCoderHostBytes : kCpuCoderBytes + brick_bytes_;
    const uint64_t kept_bytes = own_bytes + (means_.gpu_bytes ? 0 : scratch_bytes_);
    plan.thread_count = how_many_fit(spare, kept_bytes + brick_bytes_, useful_threads());
    spare = less(spare, plan.thread_count * kept_bytes);
    plan.host_bytes += plan.thread_count * own_bytes + (means_.gpu_bytes ? 0 : slab_bytes_);

    plan.batch_bricks =
        std::min(means_.batch_values / brick_values_, brick_count_ / plan.thread_count);
    if (slab_bytes_ > 0)
      plan.batch_bricks = std::min(plan.batch_bricks, spare / plan.thread_count / brick_bytes_);
    plan.batch_bricks = std::max<uint64_t>(plan.batch_bricks, 1);
    if (slab_bytes_ == 0 || plan.thread_count == 1) return plan;

    const uint64_t batches = divide_up(layout_.bricks(slabs_[0]).size(), plan.batch_bricks);
    const uint64_t room =
        means_.gpu_bytes ? *means_.gpu_bytes / slab_bytes_ : 1 + spare / slab_bytes_;
    const uint64_t wanted = 1 + divide_up<uint64_t>(plan.thread_count, batches);
    plan.slots = std::clamp<uint64_t>(room, 1, std::min(wanted, slabs_.size()));
    if (!means_.gpu_bytes) plan.host_bytes += (plan.slots - 1) * slab_bytes_;
    return plan;
  }

  // For the CPU and one slab. No next input is there, and results take the place of the transfers'
  // buffers.
  [[nodiscard]] MemoryPlan in_turns() const {
    MemoryPlan plan;
    plan.max_transfers = max_transfers(chunk_bytes_, spare_bytes_ / 4, means_.thread_count);
    const uint64_t transfers = plan.max_transfers * transfer_bytes(chunk_bytes_);
    const uint64_t coder_bytes = kCpuCoderBytes + scratch_bytes_;
    plan.thread_count = how_many_fit(spare_bytes_, coder_bytes + brick_bytes_, useful_threads());
    plan.thread_count = how_many_fit(less(spare_bytes_, transfers), coder_bytes, plan.thread_count);
    plan.host_bytes = slab_bytes_ + plan.thread_count * kCpuCoderBytes +
                      std::max(transfers, plan.thread_count * brick_bytes_);
    return plan;
  }

  [[nodiscard]] int useful_threads() const {
    const uint64_t pieces =
        slab_bytes_ > 0 ? layout_.bytes(layout_.region.size()) / kPieceBytes : 0;
    return static_cast<int>(
        std::min<uint64_t>(means_.thread_count, std::max(brick_count_, pieces)));
  }

  const Layout& layout_;
  const Grid& slabs_;
  uint64_t slab_bytes_;
  const PassMeans& means_;
  uint64_t brick_values_ = layout_.bricks(slabs_[0])[0].size();
  uint64_t brick_bytes_ = layout_.bytes(brick_values_);
  uint64_t brick_count_ = layout_.bricks(layout_.region).size();
  uint64_t scratch_bytes_ = brick_values_ * kUsualScratchBytesEach;
  uint64_t chunk_bytes_ = layout_.source_chunk_bytes();
  uint64_t spare_bytes_ =
      free_bytes(means_.memory_bytes, means_.held_bytes + (means_.gpu_bytes ? 0 : slab_bytes_));
};

}  // namespace

int max_transfers(uint64_t chunk_bytes, uint64_t memory_bytes, int thread_count) {
  return how_many_fit(memory_bytes, transfer_bytes(chunk_bytes), thread_count);
}

// Small buffers stay with their thread's allocator, through the passes that follow.
int max_readers(uint64_t chunk_bytes, uint64_t memory_bytes, uint64_t held_bytes,
                int thread_count) {
  return max_transfers(
      chunk_bytes, free_bytes(memory_bytes, held_bytes),
      max_transfers(std::min(chunk_bytes, kPieceBytes), memory_bytes / 5, thread_count));
}

MemoryPlan plan_memory(const Layout& layout, const Grid& slabs, uint64_t slab_bytes,
                       const PassMeans& means) {
  return Planner(layout, slabs, slab_bytes, means).best();
}

}  // namespace cubelet::pipeline
