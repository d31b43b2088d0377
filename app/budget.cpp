#include "app/budget.hpp"

#include <algorithm>

namespace cubelet::app {
namespace {

// One brick is one thread's work, and a volume of up to twice this size is one brick.
constexpr double kUsualBrickValues = 1 << 21;
// The values as they are stored and as a slab, three copies in a coder, and the result.
constexpr double kCopiesInWork = 6;
constexpr double kOpenFileBytes = 4 << 20;

}  // namespace

Budget::Share Budget::admit(const formats::Input& input) {
  double most_values = 0;
  double most_bytes = 0;
  for (const formats::Entry& entry : input.entries()) {
    if (!entry.element) continue;
    double values = 1;
    for (const uint64_t length : entry.shape) values *= static_cast<double>(length);
    most_values = std::max(most_values, values);
    most_bytes = std::max(most_bytes, values * static_cast<double>(entry.element->size()));
  }
  const double threads = most_values > 2 * kUsualBrickValues ? most_values / kUsualBrickValues : 1;
  const double bytes = kOpenFileBytes + kCopiesInWork * most_bytes;
  return admit({static_cast<int>(std::min<double>(threads, whole_.threads)),
                static_cast<uint64_t>(std::min(bytes, static_cast<double>(whole_.memory_bytes)))});
}

Budget::Share Budget::admit(Resources need) {
  need = {std::min(need.threads, whole_.threads), std::min(need.memory_bytes, whole_.memory_bytes)};
  std::unique_lock lock(mutex_);
  const uint64_t ticket = next_ticket_++;
  changed_.wait(lock, [&] {
    return ticket == now_serving_ && need.threads <= free_.threads &&
           need.memory_bytes <= free_.memory_bytes;
  });
  ++now_serving_;
  free_.threads -= need.threads;
  free_.memory_bytes -= need.memory_bytes;
  changed_.notify_all();
  lock.unlock();
  return {this, [need](Budget* budget) {
            const std::lock_guard giving_back(budget->mutex_);
            budget->free_.threads += need.threads;
            budget->free_.memory_bytes += need.memory_bytes;
            budget->changed_.notify_all();
          }};
}

}  // namespace cubelet::app
