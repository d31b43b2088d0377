#include "app/jobs/lookahead.hpp"

#include <system_error>

namespace cubelet::app {

Lookahead::Lookahead(Budget::Share& share, Entries datasets, Work work)
    : share_(share), datasets_(std::move(datasets)), work_(std::move(work)) {
  if (!h5::may_open_files_at_once()) datasets_.clear();
}

Lookahead::~Lookahead() {
  flights_.clear();
  share_.try_hold({0, 0});
}

bool Lookahead::is_small(size_t index) const {
  return index < datasets_.size() && share_.is_small(need_of(*datasets_[index]));
}

Resources Lookahead::in_use() const {
  Resources sum{0, 0};
  for (const Flight& flight : flights_) {
    sum.threads += flight.need.threads;
    sum.memory_bytes += flight.need.memory_bytes;
  }
  return sum;
}

void Lookahead::start_more() {
  share_.try_hold(in_use());
  // One alone would gain nothing from another thread.
  for (; is_small(next_) && (!flights_.empty() || is_small(next_ + 1)); ++next_) {
    const Resources used = in_use();
    const Resources need = need_of(*datasets_[next_]);
    if (!share_.try_hold({used.threads + need.threads, used.memory_bytes + need.memory_bytes})) {
      return;
    }
    Flight& flight = flights_.emplace_back(Flight{next_, need});
    try {
      flight.thread = std::jthread([this, &flight] { fly(flight); });
    } catch (const std::system_error&) {
      flights_.pop_back();  // the system allows no more threads
      return;
    }
  }
}

void Lookahead::fly(Flight& flight) {
  uint64_t kept_bytes = 0;
  try {
    h5::start_thread();
    kept_bytes = work_(flight.index);
  } catch (...) {
    flight.failure = std::current_exception();
  }
  const std::lock_guard lock(mutex_);
  flight.ended = true;
  flight.need = {0, std::min(flight.need.memory_bytes, kLeastNeededBytes + kept_bytes)};
  one_ended_.notify_one();
}

bool Lookahead::await(size_t index) {
  std::unique_lock lock(mutex_);
  next_ = std::max(next_, index);
  for (start_more(); !flights_.empty() && flights_.front().index <= index; start_more()) {
    if (!flights_.front().ended) {
      one_ended_.wait(lock);
      continue;
    }
    const Flight flight = std::move(flights_.front());
    flights_.pop_front();
    if (flight.index < index) continue;
    if (flight.failure) std::rethrow_exception(flight.failure);
    start_more();
    return true;
  }
  next_ = std::max(next_, index + 1);
  return false;
}

void for_each_dataset(Budget::Share& share, const Entries& datasets, const Progress& progress,
                      const std::function<void(size_t, const Progress&)>& work) {
  double total = 0;
  for (const Entry* dataset : datasets) total += static_cast<double>(dataset->size_bytes());
  Steps steps(progress, total);
  Lookahead ahead(share, datasets, [&](size_t index) {
    work(index, [](double) {});
    return uint64_t{0};
  });
  for (size_t i = 0; i < datasets.size(); ++i) {
    const Progress step = steps.next(static_cast<double>(datasets[i]->size_bytes()));
    ahead.await(i) ? step(1) : work(i, step);
  }
}

}  // namespace cubelet::app
