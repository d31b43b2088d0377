#include "app/jobs/budget.hpp"

#include <algorithm>

#include "base/request.hpp"

namespace cubelet::app {
namespace {

// One brick is one thread's work, and a volume of up to twice this size is one brick.
constexpr double kUsualBrickValues = 1 << 21;
// Beyond any budget, and far from overflow.
constexpr double kMostThreads = 1 << 20;
constexpr double kMostBytes = 0x1p60;

Resources larger(Resources one, Resources other) {
  return {std::max(one.threads, other.threads), std::max(one.memory_bytes, other.memory_bytes)};
}

}  // namespace

Resources need_of(const Entry& dataset) {
  double values = 1;
  for (const uint64_t length : dataset.shape) {
    values = std::min(values * static_cast<double>(length), kMostBytes);
  }
  const double threads = values > 2 * kUsualBrickValues ? values / kUsualBrickValues : 1;
  // The values and the result. What a coder needs beyond the usual, it waits for.
  const double bytes =
      values * static_cast<double>(2 * dataset.element->size() + kUsualScratchBytesEach);
  return {static_cast<int>(std::min(threads, kMostThreads)),
          static_cast<uint64_t>(std::min(double{kLeastNeededBytes} + bytes, kMostBytes))};
}

Budget::Share& Budget::Share::operator=(Share&& other) noexcept {
  std::swap(budget_, other.budget_);
  std::swap(admitted_, other.admitted_);
  std::swap(held_, other.held_);
  return *this;
}

Budget::Share::~Share() {
  if (budget_ != nullptr) budget_->try_exchange(held_, {0, 0});
}

bool Budget::Share::is_small(Resources need) const {
  return budget_ != nullptr && need.threads < budget_->whole_.threads &&
         need.memory_bytes <= budget_->whole_.memory_bytes / 2;
}

bool Budget::Share::try_hold(Resources need) {
  need = larger(need, admitted_);
  if (budget_ == nullptr || !budget_->try_exchange(held_, need)) return false;
  held_ = need;
  return true;
}

bool Budget::try_exchange(Resources given, Resources taken) {
  const std::lock_guard lock(mutex_);
  const Resources room{free_.threads + given.threads, free_.memory_bytes + given.memory_bytes};
  const Resources limit = next_turn_ == now_serving_ ? room : given;
  if (taken.threads > limit.threads || taken.memory_bytes > limit.memory_bytes) return false;
  free_ = {room.threads - taken.threads, room.memory_bytes - taken.memory_bytes};
  changed_.notify_all();
  return true;
}

Budget::Share Budget::admit(const Container& input) {
  Resources need{1, kLeastNeededBytes};
  for (const Entry& entry : input.entries()) {
    if (entry.element) need = larger(need, need_of(entry));
  }
  return admit(need);
}

Budget::Share Budget::admit(Resources need) {
  need = {std::min(need.threads, whole_.threads), std::min(need.memory_bytes, whole_.memory_bytes)};
  std::unique_lock lock(mutex_);
  const uint64_t turn = next_turn_++;
  changed_.wait(lock, [&] {
    return turn == now_serving_ && need.threads <= free_.threads &&
           need.memory_bytes <= free_.memory_bytes;
  });
  ++now_serving_;
  free_.threads -= need.threads;
  free_.memory_bytes -= need.memory_bytes;
  changed_.notify_all();
  return {*this, need};
}

}  // namespace cubelet::app
