// Shares --threads and --memory among the files and the datasets that are in work.
#pragma once

#include <condition_variable>
#include <mutex>
#include <utility>

#include "formats/registry.hpp"

namespace cubelet::app {

struct Resources {
  int threads = 1;
  uint64_t memory_bytes = 0;
};

inline constexpr uint64_t kLeastNeededBytes = 4 << 20;

// What the work on one dataset can use, if there is no limit.
Resources need_of(const Entry& dataset);

// The codec plans for each dataset as if it were alone, so outputs do not depend on the batch.
// Small ones cannot use what it offers, and so several fit; a large one has everything to itself.
class Budget {
 public:
  // One file's part, which is given back when this goes. One that no budget gave has room for
  // nothing.
  class Share {
   public:
    Share() = default;
    Share(Share&& other) noexcept { *this = std::move(other); }
    Share& operator=(Share&& other) noexcept;
    ~Share();

    [[nodiscard]] Resources admitted() const { return admitted_; }
    // True if the budget has room for other work beside this.
    [[nodiscard]] bool is_small(Resources need) const;
    // Grows or shrinks to `need`, but never below what was admitted. False, and nothing changes, if
    // it would take what is not free or what another file waits for.
    bool try_hold(Resources need);

   private:
    friend class Budget;
    Share(Budget& budget, Resources taken) : budget_(&budget), admitted_(taken), held_(taken) {}

    Budget* budget_ = nullptr;
    Resources admitted_;
    Resources held_;
  };

  explicit Budget(Resources whole) : whole_(whole), free_(whole) {}

  // Waits until there is room for the work on the file's largest dataset. First come, first served.
  [[nodiscard]] Share admit(const Container& input);
  [[nodiscard]] Share admit(Resources need);

 private:
  bool try_exchange(Resources given, Resources taken);

  Resources whole_;
  Resources free_;
  uint64_t next_turn_ = 0;
  uint64_t now_serving_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace cubelet::app
