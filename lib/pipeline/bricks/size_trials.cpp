#include "pipeline/bricks/size_trials.hpp"

#include "pipeline/sweep.hpp"
#include "pipeline/trials.hpp"

namespace cubelet::pipeline {
namespace {

EncodeSettings sizing_settings(const Decision& decision, const Layout& layout) {
  EncodeSettings settings = settings_for(decision, layout);
  settings.bound = decision.bound.value;
  if (settings.bound > 0) settings.error_mode = hard_error_mode(decision.bound.kind);
  return settings;
}

// A trial's values, as a device's coders take them.
class FoldedTrial {
 public:
  FoldedTrial(const SizeTrial& trial, Backend& backend)
      : trial_(trial),
        layout_(checked_layout(trial.fold.layout(filled_like(trial.corner, 1)))),
        memory_(backend.borrow_memory(layout_.bytes(layout_.whole.size()))) {}

  [[nodiscard]] const Layout& layout() const { return layout_; }

  void fill(Worker& worker) const {
    worker.fill(dense(), layout_.whole, [&](const DenseBox& host) { read_into(host.data); });
  }
  void fill_directly() const { read_into(memory_.get()); }
  void add_bricks_to(std::vector<EncodeJob>& jobs) const {
    const Grid bricks = layout_.bricks(layout_.whole);
    for (uint64_t i = 0; i < bricks.size(); ++i) jobs.push_back(dense().encode_job(bricks[i]));
  }

 private:
  [[nodiscard]] DenseBox dense() const { return {memory_.get(), layout_.type, layout_.whole}; }
  void read_into(std::byte* values) const {
    for (auto& [slab, place] : trial_.fold.pieces(layout_.whole, values)) {
      std::ranges::transform(slab.start, trial_.corner, slab.start.begin(), std::plus());
      trial_.values.read(slab, place);
    }
  }

  const SizeTrial& trial_;
  Layout layout_;
  DeviceMemory memory_;
};

std::vector<uint64_t> sizes_on(Backend& backend, Job& job, std::span<const SizeTrial> trials,
                               const Decision& decision, int thread_count, bool lie_on_gpu) {
  std::vector<FoldedTrial> folded;
  for (const SizeTrial& trial : trials) folded.emplace_back(trial, backend);
  const EncodeSettings settings = sizing_settings(decision, folded.front().layout());
  std::vector<uint64_t> sizes(trials.size());
  const auto measure = [&](Worker& worker, size_t first, size_t end) {
    std::vector<EncodeJob> jobs;
    std::vector<size_t> owners;
    for (size_t i = first; i < end; ++i) {
      folded[i].add_bricks_to(jobs);
      owners.resize(jobs.size(), i);
    }
    auto owner = owners.begin();
    for (const uint64_t size_bytes : worker.estimate_sizes(std::move(jobs), settings))
      sizes[*owner++] += size_bytes;
  };
  const bool is_one_batch = backend.device().is_gpu();
  if (is_one_batch && lie_on_gpu) {
    std::ranges::for_each(folded, &FoldedTrial::fill_directly);
  } else {
    run_tasks(job, backend, thread_count, trials.size(), [&](Worker& worker, uint64_t i) {
      folded[i].fill(worker);
      if (!is_one_batch) measure(worker, i, i + 1);
    });
  }
  if (is_one_batch) {
    Worker worker(job, backend);
    measure(worker, 0, trials.size());
  }
  return sizes;
}

}  // namespace

std::vector<uint64_t> trial_sizes(Job& job, std::span<const SizeTrial> trials,
                                  const Decision& decision, int thread_count, bool lie_on_gpu) {
  std::vector<uint64_t> sizes;
  const auto on = [&](Backend& backend) {
    sizes = sizes_on(backend, job, trials, decision, thread_count, lie_on_gpu);
  };
  // The CPU finds the same sizes sooner than a GPU starts.
  const bool skips_gpu = !lie_on_gpu && job.awaits_gpu();
  if (skips_gpu || !fits_device(job.may_use_cpu(), [&] { on(job.backend()); }))
    on(job.context().cpu());
  return sizes;
}

}  // namespace cubelet::pipeline
