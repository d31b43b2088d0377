// One call of the API: where it runs, how far it has come, and what it has to report.
#pragma once

#include <set>

#include "pipeline/arrays/placement.hpp"
#include "pipeline/context.hpp"

namespace cubelet::pipeline {

// Spreads the fractions from 0 to 1 over passes whose number need not be known at the start.
class PassProgress {
 public:
  explicit PassProgress(Progress callback) : callback_(std::move(callback)) {}

  // The next pass takes this share of what remains.
  void begin_pass(double share);
  // Adds a fraction of the pass. Safe from many threads.
  void advance(double fraction);
  void finish();

 private:
  Progress callback_;
  std::mutex mutex_;
  double done_ = 0;
  double pass_length_ = 0;
  double pass_end_ = 0;
};

class Job {
 public:
  // `work` is as for Context::wants_gpu. `values` is the caller's own volume, if it is in memory.
  Job(Context& context, uint64_t work, const void* values, Progress on_progress = {});

  [[nodiscard]] Context& context() const { return context_; }
  PassProgress& progress() { return progress_; }
  [[nodiscard]] bool values_on_gpu() const { return values_on_gpu_; }
  [[nodiscard]] bool may_use_cpu() const { return context_.choice() != DeviceChoice::kCuda; }

  // For samples of values that lie on that GPU.
  void use_gpu(int index) { gpu_ = context_.start_gpu(index); }

  // Where the bricks are coded. Waits for the GPU to start.
  Backend& backend();
  void leave_gpu();
  [[nodiscard]] bool awaits_gpu() const;
  // For values that the job has itself brought to its GPU.
  void keep_on_gpu() { values_on_gpu_ = keeps_values_ = true; }
  [[nodiscard]] bool keeps_values() const { return keeps_values_; }

  // Work on values in a GPU's memory is queued on the caller's stream.
  void set_stream(Stream stream) { stream_ = values_on_gpu_ ? stream : Stream(); }
  [[nodiscard]] bool has_stream() const { return stream_.has_value(); }
  std::shared_ptr<Coder> borrow_coder(Backend& from) const { return from.borrow_coder(stream_); }

  // The bricks of the last pass go straight to `placement`. So do those of trials before it, if it
  // `has_room_for_any`, since they then need not come to the host.
  void deliver_to(Placement& placement, bool has_room_for_any) {
    placement_ = &placement;
    places_trials_ = has_room_for_any;
    delivering_ = false;
  }
  [[nodiscard]] bool places_trials() const { return places_trials_; }
  void begin_delivery() {
    if (placement_ != nullptr) placement_->clear();
    delivering_ = true;
  }
  [[nodiscard]] Placement* placement() const { return delivering_ ? placement_ : nullptr; }
  [[nodiscard]] uint64_t placed_bytes() const {
    return placement() != nullptr ? placement_->size_bytes() : 0;
  }

  // These two are safe from many threads. The first of the gravest setbacks is reported.
  enum class Setback { kNone, kSlowed, kMovedToCpu };
  void note(Setback setback, const std::string& text);
  void credit(const Device& device);

  // For the work of another process. One call at a time.
  void credit_elsewhere(const std::string& device, const std::string& text);
  void note_result(const std::string& text) { result_note_ = text; }
  // Adds the devices and the notes.
  CodecReport finish(CodecReport report);

  // For the coder of values on a GPU, which may not get to it.
  const SideTask* side_task = nullptr;

  // Host memory that the job keeps across passes.
  uint64_t held_bytes = 0;

 private:
  Context& context_;
  PassProgress progress_;
  Context::Gpu gpu_;  // not valid if the job is on the CPU
  bool values_on_gpu_ = false;
  bool keeps_values_ = false;
  Stream stream_;
  Placement* placement_ = nullptr;
  bool places_trials_ = false;
  bool delivering_ = false;
  std::atomic<const Device*> credited_gpu_ = nullptr;
  std::atomic<bool> credited_cpu_ = false;
  std::mutex mutex_;
  Setback setback_ = Setback::kNone;
  std::string setback_note_;
  std::string result_note_;
  std::set<std::string> other_devices_;
};

}  // namespace cubelet::pipeline
