#include "pipeline/job.hpp"

#include <fmt/format.h>

namespace cubelet::pipeline {
namespace {

std::string joined(const std::string& a, const char* separator, const std::string& b) {
  return a.empty() || b.empty() ? a + b : a + separator + b;
}

}  // namespace

void PassProgress::begin_pass(double share) {
  done_ = pass_end_;
  pass_length_ = share * (1 - done_);
  pass_end_ = std::min(1.0, done_ + pass_length_);
}

void PassProgress::advance(double fraction) {
  if (!callback_) return;
  const std::lock_guard lock(mutex_);
  done_ = std::min(pass_end_, done_ + fraction * pass_length_);
  callback_(done_);
}

void PassProgress::finish() {
  if (callback_) callback_(1);
}

Job::Job(Context& context, uint64_t work, const void* values, Progress on_progress)
    : context_(context), progress_(std::move(on_progress)) {
  if (const std::optional<int> home = context.gpu_holding(values, "the values")) {
    values_on_gpu_ = true;
    gpu_ = context.start_gpu(*home);
  } else if (context.wants_gpu(work)) {
    gpu_ = context.start_gpu(context.gpu_index());
  }
}

Backend& Job::backend() {
  try {
    if (Backend* gpu = gpu_.valid() ? gpu_.get().get() : nullptr) {
      if (!may_use_cpu() || values_on_gpu_ || gpu->has_room()) return *gpu;
      note(Setback::kMovedToCpu, "the GPU is nearly out of memory, so the CPU did the work");
    }
  } catch (const Error& error) {
    if (!may_use_cpu() || values_on_gpu_) throw;
    note(Setback::kMovedToCpu, fmt::format("used the CPU, since {}", error.what()));
  }
  gpu_ = {};
  return context_.cpu();
}

bool Job::awaits_gpu() const {
  return gpu_.valid() && gpu_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

void Job::leave_gpu() {
  if (gpu_.valid() && gpu_.get()) gpu_.get()->note_shortage();
  note(Setback::kMovedToCpu, "the GPU ran out of memory, so the CPU did the work");
  gpu_ = {};
}

void Job::note(Setback setback, const std::string& text) {
  const std::lock_guard lock(mutex_);
  if (setback > setback_) {
    setback_ = setback;
    setback_note_ = text;
  }
}

void Job::credit(const Device& device) {
  if (device.is_gpu()) {
    credited_gpu_ = &device;
  } else {
    credited_cpu_ = true;
  }
}

void Job::credit_elsewhere(const std::string& device, const std::string& text) {
  if (!device.empty()) other_devices_.insert(device);
  if (!text.empty()) note(Setback::kSlowed, text);
}

CodecReport Job::finish(CodecReport report) {
  progress_.finish();
  const Device* gpu = credited_gpu_;
  const bool cpu = credited_cpu_ || gpu == nullptr;
  report.device =
      joined(gpu != nullptr ? gpu->name() : "", " and ", cpu ? context_.cpu().device().name() : "");
  if (!other_devices_.empty())
    report.device = fmt::format("{}", fmt::join(other_devices_, " and "));
  report.note = joined(result_note_, "; ", setback_note_);
  return report;
}

}  // namespace cubelet::pipeline
