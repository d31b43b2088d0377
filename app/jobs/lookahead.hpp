// Works on several small datasets of one file at once, as far as the budget has room.
#pragma once

#include <deque>
#include <thread>

#include "app/jobs/budget.hpp"
#include "base/observer.hpp"

namespace cubelet::app {

// Belongs to the file's thread, which comes to the datasets in turn. Small ones are begun before
// their turn, on other threads. A large one is left to the caller, and nothing runs beside it.
class Lookahead {
 public:
  // It may use libhdf5, and returns the bytes that its result keeps until its turn.
  using Work = std::function<uint64_t(size_t index)>;
  // What `work` uses must outlive this.
  Lookahead(Budget::Share& share, Entries datasets, Work work);
  Lookahead(const Lookahead&) = delete;
  Lookahead& operator=(const Lookahead&) = delete;
  ~Lookahead();

  // Waits for the work on a dataset, and throws what that threw. False if the caller is to do it.
  // Those before it that have not been asked for are dropped.
  bool await(size_t index);

 private:
  struct Flight {
    size_t index = 0;
    Resources need;
    bool ended = false;
    std::exception_ptr failure{};
    std::jthread thread{};
  };

  [[nodiscard]] bool is_small(size_t index) const;
  [[nodiscard]] Resources in_use() const;
  void start_more();
  void fly(Flight& flight);

  Budget::Share& share_;
  Entries datasets_;
  Work work_;
  size_t next_ = 0;  // to begin
  std::mutex mutex_;
  std::condition_variable one_ended_;
  std::deque<Flight> flights_;
};

// For work whose order does not matter. Of several failures, the first dataset's is thrown.
void for_each_dataset(Budget::Share& share, const Entries& datasets, const Progress& progress,
                      const std::function<void(size_t index, const Progress&)>& work);

}  // namespace cubelet::app
