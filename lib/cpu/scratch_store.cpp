#include "cpu/scratch_store.hpp"

#include <algorithm>
#include <utility>

#include "codec/arena.hpp"

namespace cubelet::cpu {
namespace {

constexpr size_t kAlignment = 64;

}  // namespace

ScratchStore::Claim::Claim(ScratchStore& store, uint64_t size_bytes, bool is_apart)
    : store_(store), size_bytes_(size_bytes), is_apart_(is_apart) {
  const std::lock_guard lock(store_.mutex_);
  store_.claimed_bytes_ += size_bytes_;
  store_.apart_count_ += is_apart_ ? 1 : 0;
  store_.make_room(0);
  store_.changed_.notify_all();
}

ScratchStore::Claim::~Claim() {
  const std::lock_guard lock(store_.mutex_);
  store_.claimed_bytes_ -= size_bytes_;
  store_.apart_count_ -= is_apart_ ? 1 : 0;
  store_.make_room(0);
  store_.changed_.notify_all();
}

ScratchStore::Loan::~Loan() {
  if (!has_begun_) return;
  const std::lock_guard lock(store_.mutex_);
  for (size_t area = 0; area < areas_.size(); ++area)
    store_.put_back(area, std::move(areas_[area]));
  --store_.working_count_;
  store_.changed_.notify_all();
}

std::byte* ScratchStore::Loan::reserve(size_t area, size_t size_bytes) {
  size_bytes += kAlignment + Arena::kSlack;
  Buffers::node_type& own = areas_[area];
  if (!own || own.key() < size_bytes) {
    std::unique_lock lock(store_.mutex_);
    // Those that have begun go first, since they hold memory while they wait.
    if (!has_begun_) {
      store_.changed_.wait(lock, [&] { return store_.waiting_count_ == 0; });
      ++store_.working_count_;
      has_begun_ = true;
    }
    store_.put_back(area, std::exchange(own, {}));
    while (!(own = store_.take(area, size_bytes, store_.working_count_ == 1))) {
      --store_.working_count_, ++store_.waiting_count_;
      store_.changed_.wait(lock);
      ++store_.working_count_, --store_.waiting_count_;
    }
    store_.changed_.notify_all();
  }
  std::byte* memory = own.mapped().get();
  return memory + (kAlignment - reinterpret_cast<uintptr_t>(memory) % kAlignment) % kAlignment;
}

uint64_t ScratchStore::size_bytes() const {
  const std::lock_guard lock(mutex_);
  return lent_bytes_ + idle_bytes_;
}

uint64_t ScratchStore::limit_bytes() const {
  const uint64_t all = allowance_bytes_ * std::max(apart_count_, 1);
  return all - std::min(all, claimed_bytes_);
}

// Nothing if there is no room.
ScratchStore::Buffers::node_type ScratchStore::take(size_t area, uint64_t size_bytes,
                                                    bool may_overdraw) {
  Buffers& idle = idle_[area];
  auto buffer = idle.lower_bound(size_bytes);
  if (buffer == idle.end()) {
    // The next brick may be a little larger.
    size_bytes += size_bytes / 16;
    if (lent_bytes_ + size_bytes > limit_bytes() && !may_overdraw) return {};
    // So there are never more than have been in use at once.
    if (!idle.empty()) free_one(idle, idle.begin());
    make_room(size_bytes);
    buffer = idle.emplace(size_bytes, std::make_unique_for_overwrite<std::byte[]>(size_bytes));
    idle_bytes_ += size_bytes;
  }
  idle_bytes_ -= buffer->first;
  lent_bytes_ += buffer->first;
  return idle.extract(buffer);
}

void ScratchStore::put_back(size_t area, Buffers::node_type buffer) {
  if (!buffer) return;
  lent_bytes_ -= buffer.key();
  idle_bytes_ += buffer.key();
  idle_[area].insert(std::move(buffer));
}

void ScratchStore::free_one(Buffers& idle, Buffers::iterator buffer) {
  idle_bytes_ -= buffer->first;
  idle.erase(buffer);
}

void ScratchStore::make_room(uint64_t size_bytes) {
  const auto largest = [](const Buffers& idle) { return idle.empty() ? 0 : idle.rbegin()->first; };
  while (idle_bytes_ > 0 && lent_bytes_ + idle_bytes_ + size_bytes > limit_bytes()) {
    Buffers& idle = *std::ranges::max_element(idle_, {}, largest);
    free_one(idle, std::prev(idle.end()));
  }
}

}  // namespace cubelet::cpu
