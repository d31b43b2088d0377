#include "app/supervisor/workload.hpp"

#include <algorithm>

namespace cubelet::app {
namespace {

constexpr double kMostWork = 0x1p60;

}  // namespace

void Workload::expect(const FileJob& job) {
  if (job.kind != FileJob::Kind::kArrays) return;
  ++file_count_;
  total_bytes_ += static_cast<double>(job.size_bytes);
}

uint64_t Workload::learn(const FileJob& job, const std::vector<Entry>& datasets) {
  const bool decodes = std::ranges::any_of(datasets, &Entry::compressed);
  double total = 0;
  double largest = 0;
  for (const Entry& dataset : datasets) {
    if (!dataset.element || dataset.compressed != decodes) continue;
    double work = decodes ? 1.0 / kDecodingSpeedUp : 1;
    for (const uint64_t length : dataset.shape) {
      work = std::min(work * static_cast<double>(length), kMostWork);
    }
    total += work;
    largest = std::max(largest, work);
  }
  if (file_count_ == 1 && total < 2 * largest) return 0;

  const std::lock_guard lock(mutex_);
  opened_bytes_ += static_cast<double>(job.size_bytes);
  opened_work_ += total;
  const double scale = opened_bytes_ > 0 ? total_bytes_ / opened_bytes_ : 1;
  return static_cast<uint64_t>(std::min(opened_work_ * scale, kMostWork));
}

}  // namespace cubelet::app
