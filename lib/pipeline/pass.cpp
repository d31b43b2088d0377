#include "pipeline/pass.hpp"

#include <algorithm>

#include "base/number.hpp"
#include "pipeline/bricks/work_shapes.hpp"

namespace cubelet::pipeline {
namespace {

// With 16 coders and CUDA's own share, this keeps a GPU under 4 GiB, but for pyramids.
constexpr uint64_t kGpuSlabBudget = uint64_t{3} << 29;
constexpr uint64_t kGpuCoderHostBytes = uint64_t{10} << 20;
constexpr uint64_t kSlabAlignment = 256;

uint64_t less(uint64_t a, uint64_t b) { return a - std::min(a, b); }

int how_many_fit(uint64_t memory_bytes, uint64_t bytes_each, int most) {
  return static_cast<int>(std::clamp<uint64_t>(memory_bytes / bytes_each, 1, most));
}

// A callback holds a source chunk as it is stored and as it is inflated, beside our own buffer.
uint64_t transfer_bytes(uint64_t chunk_bytes) {
  return 2 * chunk_bytes + std::max(chunk_bytes, kPieceBytes);
}

}  // namespace

int max_transfers(uint64_t chunk_bytes, uint64_t memory_bytes, int thread_count) {
  return how_many_fit(memory_bytes, transfer_bytes(chunk_bytes), thread_count);
}

Pass::Pass(Job& job, const Layout& layout, const DenseBox* volume) : job_(job), layout_(layout) {
  if (layout.region.size() == 0) return;
  if (fits_device(job.may_use_cpu() && !job.values_on_gpu(), [&] { prepare(volume); })) return;
  lead_.reset();
  job.leave_gpu();
  prepare(volume);
}

void Pass::prepare(const DenseBox* volume) {
  backend_ = &job_.backend();
  const Device& device = backend_->device();
  lead_.emplace(job_, *backend_);
  if (volume != nullptr && device.is_gpu() == job_.values_on_gpu()) {
    in_place_ = volume;
    slabs_.emplace(layout_.whole, layout_.whole.count);
    const bool is_alone = device.is_gpu() && !layout_.decodes_on_cpu && !job_.keeps_values();
    return is_alone ? use_one_coder() : share_memory(0);
  }
  const Box cover = layout_.cover();
  uint64_t budget =
      device.is_gpu() ? kGpuSlabBudget : host_slab_budget(job_.context().memory_bytes());
  for (;;) {
    const Index slab = choose_slab(layout_, budget, device.batch_values());
    slabs_.emplace(cover, slab, cover.start);
    slab_bytes_ = divide_up(layout_.bytes(product(slab)), kSlabAlignment) * kSlabAlignment;
    share_memory(budget);
    const bool could_shrink = slots_ > 1 || product(slab) > product(layout_.brick);
    if (fits_device(could_shrink,
                    [&] { memory_ = backend_->borrow_memory(slots_ * slab_bytes_); })) {
      return;
    }
    backend_->note_shortage();
    job_.note(Job::Setback::kSlowed, "the GPU ran short of memory, so it took smaller batches");
    budget = slots_ * slab_bytes_ / 2;
  }
}

// A GPU that has the caller's values needs no feeding, and each call to it has a fixed cost.
void Pass::use_one_coder() {
  const uint64_t fitting =
      job_.context().memory_bytes() / 2 / layout_.bytes(product(layout_.brick));
  batch_bricks_ = job_.placement() != nullptr ? layout_.bricks(layout_.whole).size()
                                              : std::max<uint64_t>(fitting, 1);
}

// Settles the threads, the batch and the slabs in flight.
void Pass::share_memory(uint64_t device_budget_bytes) {
  const Context& context = job_.context();
  const Device& device = backend_->device();
  const bool gpu = device.is_gpu();
  const Box first_slab = (*slabs_)[0];
  const uint64_t brick_values = layout_.bricks(first_slab)[0].size();
  const uint64_t brick_bytes = layout_.bytes(brick_values);
  const uint64_t brick_count = layout_.bricks(layout_.region).size();

  // A CPU coder takes three times its brick, or 16 bytes a value for a pyramid. The result and the
  // next input take a brick each, but while one slab is coded no other input is there.
  const uint64_t coder_bytes = std::max(3 * brick_bytes, 16 * brick_values);
  // An eighth is left for the program itself and for bricks that wait their turn.
  uint64_t spare = less(context.memory_bytes() / 8 * 7, job_.held_bytes + (gpu ? 0 : slab_bytes_));
  thread_count_ = context.threads_for(brick_count);
  if (gpu) thread_count_ = std::min(thread_count_, kMaxGpuThreads);
  // With no room for a second slab, transfers and coding take turns. They then share their buffers.
  const bool takes_turns = !gpu && slab_bytes_ > spare;
  uint64_t task_count = brick_count;
  if (in_place_ == nullptr) {
    const uint64_t chunk_bytes = layout_.source_chunk_bytes();
    max_transfers_ = max_transfers(chunk_bytes, spare / (takes_turns ? 4 : 2), thread_count_);
    if (takes_turns) thread_count_ = how_many_fit(spare, coder_bytes + brick_bytes, thread_count_);
    spare = less(spare, max_transfers_ * transfer_bytes(chunk_bytes));
    task_count = std::max(task_count, layout_.bytes(layout_.region.size()) / kPieceBytes);
  }
  const uint64_t thread_bytes =
      gpu ? kGpuCoderHostBytes + brick_bytes : coder_bytes + 2 * brick_bytes;
  thread_count_ = how_many_fit(spare, takes_turns ? coder_bytes : thread_bytes, thread_count_);
  thread_count_ = static_cast<int>(std::min<uint64_t>(thread_count_, task_count));
  spare = less(spare, thread_count_ * (thread_bytes - brick_bytes));

  batch_bricks_ = std::min(device.batch_values() / brick_values, brick_count / thread_count_);
  if (in_place_ == nullptr) {
    batch_bricks_ = std::min(batch_bricks_, spare / thread_count_ / brick_bytes);
  }
  batch_bricks_ = std::max<uint64_t>(batch_bricks_, 1);

  slots_ = 1;
  if (in_place_ != nullptr || thread_count_ == 1) return;
  const uint64_t batches = divide_up(layout_.bricks(first_slab).size(), batch_bricks_);
  const uint64_t room = gpu ? device_budget_bytes / slab_bytes_ : 1 + spare / slab_bytes_;
  const uint64_t wanted = 1 + divide_up<uint64_t>(thread_count_, batches);
  slots_ = std::clamp<uint64_t>(room, 1, std::min(wanted, slabs_->size()));
}

DenseBox Pass::slab(uint64_t index) const {
  if (in_place_ != nullptr) return *in_place_;
  return {memory_.get() + index % slots_ * slab_bytes_, layout_.type, (*slabs_)[index]};
}

SweepStage Pass::transfer_stage(const Transfer& transfer) const {
  if (in_place_ != nullptr || !transfer) return {};
  const auto pieces = [this](uint64_t index) {
    return cut_pieces(layout_, (*slabs_)[index].meet(layout_.region), kPieceBytes);
  };
  return {[pieces](uint64_t index) { return pieces(index).size(); },
          [this, pieces, &transfer](Worker& worker, uint64_t index, uint64_t task) {
            transfer(worker, slab(index), pieces(index)[task]);
          },
          max_transfers_};
}

SweepStage Pass::code_stage(const Code& code) const {
  const auto batch_count = [this](uint64_t index) {
    return divide_up(layout_.bricks((*slabs_)[index]).size(), batch_bricks_);
  };
  return {batch_count, [this, &code](Worker& worker, uint64_t index, uint64_t task) {
            SlabBatch batch{slab(index), {}, {index, task}, {index, task + 1}};
            const Grid bricks = layout_.bricks((*slabs_)[index]);
            const uint64_t end = std::min(bricks.size(), (task + 1) * batch_bricks_);
            if (end == bricks.size()) batch.next_position = {index + 1, 0};
            uint64_t value_count = 0;
            for (uint64_t i = task * batch_bricks_; i < end; ++i) {
              value_count += batch.bricks.emplace_back(bricks[i]).size();
            }
            code(worker, batch);
            job_.progress().advance(static_cast<double>(value_count) /
                                    static_cast<double>(layout_.cover().size()));
          }};
}

void Pass::run(const SweepStage& first, const SweepStage& second, Outbox* outbox) {
  if (!slabs_) return;
  run_sweep(job_, *backend_, *lead_, thread_count_,
            {slabs_->size(), slots_, {first, second}, outbox});
}

void Pass::read_then_code(const Transfer& read, const Code& code, Outbox& outbox) {
  run(transfer_stage(read), code_stage(code), &outbox);
}

void Pass::code_then_write(const Code& code, const Transfer& write) {
  run(code_stage(code), transfer_stage(write), nullptr);
}

}  // namespace cubelet::pipeline
