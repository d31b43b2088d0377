#include "pipeline/pass.hpp"

#include <algorithm>

#include "base/number.hpp"
#include "pipeline/bricks/work_shapes.hpp"

namespace cubelet::pipeline {
namespace {

// With 16 coders and CUDA's own share, this keeps a GPU under 4 GiB, but for pyramids.
constexpr uint64_t kGpuSlabBudget = uint64_t{3} << 29;
constexpr uint64_t kSlabAlignment = 256;

}  // namespace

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
  std::optional<uint64_t> gpu_batch_values;
  if (device.is_gpu()) gpu_batch_values = device.batch_values();
  for (;;) {
    const Index slab = choose_slab(layout_, budget, gpu_batch_values);
    slabs_.emplace(cover, slab, cover.start);
    slab_bytes_ = divide_up(layout_.bytes(product(slab)), kSlabAlignment) * kSlabAlignment;
    share_memory(budget);
    const bool could_shrink = plan_.slots > 1 || product(slab) > product(layout_.brick);
    if (fits_device(could_shrink,
                    [&] { memory_ = backend_->borrow_memory(plan_.slots * slab_bytes_); })) {
      return;
    }
    backend_->note_shortage();
    job_.note(Job::Setback::kSlowed, "the GPU ran short of memory, so it took smaller batches");
    budget = plan_.slots * slab_bytes_ / 2;
  }
}

// A GPU that has the caller's values needs no feeding, and each call to it has a fixed cost.
void Pass::use_one_coder() {
  const uint64_t fitting =
      job_.context().memory_bytes() / 2 / layout_.bytes(product(layout_.brick));
  plan_.batch_bricks = job_.placement() != nullptr ? layout_.bricks(layout_.whole).size()
                                                   : std::max<uint64_t>(fitting, 1);
}

void Pass::share_memory(uint64_t device_budget_bytes) {
  Context& context = job_.context();
  const Device& device = backend_->device();
  PassMeans means{context.threads_for(layout_.bricks(layout_.region).size()),
                  context.memory_bytes(), job_.held_bytes,
                  static_cast<uint64_t>(device.batch_values())};
  if (device.is_gpu()) {
    means.thread_count = std::min(means.thread_count, kMaxGpuThreads);
    means.gpu_bytes = device_budget_bytes;
  }
  plan_ = plan_memory(layout_, *slabs_, in_place_ != nullptr ? 0 : slab_bytes_, means);
  claim_.reset();
  claim_ = context.claim_memory(job_.held_bytes + plan_.host_bytes + plan_.overdraft_bytes);
}

DenseBox Pass::slab(uint64_t index) const {
  if (in_place_ != nullptr) return *in_place_;
  return {memory_.get() + index % plan_.slots * slab_bytes_, layout_.type, (*slabs_)[index]};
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
          plan_.max_transfers};
}

SweepStage Pass::code_stage(const Code& code) const {
  const auto batch_count = [this](uint64_t index) {
    return divide_up(layout_.bricks((*slabs_)[index]).size(), plan_.batch_bricks);
  };
  return {batch_count, [this, &code](Worker& worker, uint64_t index, uint64_t task) {
            SlabBatch batch{slab(index), {}, {index, task}, {index, task + 1}};
            const Grid bricks = layout_.bricks((*slabs_)[index]);
            const uint64_t end = std::min(bricks.size(), (task + 1) * plan_.batch_bricks);
            if (end == bricks.size()) batch.next_position = {index + 1, 0};
            uint64_t value_count = 0;
            batch.bricks.reserve(end - task * plan_.batch_bricks);
            for (uint64_t i = task * plan_.batch_bricks; i < end; ++i) {
              value_count += batch.bricks.emplace_back(bricks[i]).size();
            }
            code(worker, batch);
            job_.progress().advance(static_cast<double>(value_count) /
                                    static_cast<double>(layout_.cover().size()));
          }};
}

void Pass::run(const SweepStage& first, const SweepStage& second, Outbox* outbox) {
  if (!slabs_) return;
  run_sweep(job_, *backend_, *lead_, plan_.thread_count,
            {slabs_->size(), plan_.slots, {first, second}, outbox});
}

void Pass::read_then_code(const Transfer& read, const Code& code, Outbox& outbox) {
  run(transfer_stage(read), code_stage(code), &outbox);
}

void Pass::code_then_write(const Code& code, const Transfer& write) {
  run(code_stage(code), transfer_stage(write), nullptr);
}

}  // namespace cubelet::pipeline
