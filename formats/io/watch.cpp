#include "formats/io/watch.hpp"

#include <unistd.h>

#include <algorithm>

namespace cubelet {
namespace {

constexpr uint64_t kSoundSeconds = 5;
constexpr uint64_t kDamagedSeconds = 1;
constexpr uint64_t kBytesPerSecond = 1 << 20;  // one call may walk an index that fills the file
constexpr uint64_t kMostSeconds = 300;

WatchBoard* posted_board = nullptr;

// A thread's place on the board, which another may have when it ends.
class Claim {
 public:
  Claim() {
    for (uint32_t i = 0; posted_board != nullptr && i < posted_board->slots.size(); ++i) {
      pid_t nobody = 0;
      if (!posted_board->slots[i].thread.compare_exchange_strong(nobody, gettid())) continue;
      slot_ = &posted_board->slots[i];
      for (uint32_t count = 0; count <= i;) {
        posted_board->slot_count.compare_exchange_weak(count, i + 1);
      }
      return;
    }
  }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim() {
    slot_->allowed_seconds = 0;
    slot_->thread = 0;
  }

  [[nodiscard]] WatchBoard::Slot& slot() const { return *slot_; }

 private:
  WatchBoard::Slot unseen_{};
  WatchBoard::Slot* slot_ = &unseen_;
};

WatchBoard::Slot& own_slot() {
  thread_local Claim claim;
  return claim.slot();
}

}  // namespace

Watch::Watch() {
  ++own_slot().changes;
  ++own_slot().depth;
}

Watch::~Watch() {
  --own_slot().depth;
  ++own_slot().changes;
}

void Watch::post_to(WatchBoard& board) { posted_board = &board; }

void Watch::allow_for(uint64_t file_bytes, bool damaged) {
  const uint64_t least = damaged ? kDamagedSeconds : kSoundSeconds;
  own_slot().allowed_seconds += std::min(least + file_bytes / kBytesPerSecond, kMostSeconds);
}

void Watch::clear_allowance() { own_slot().allowed_seconds = 0; }

void Watch::set_part_at_risk(uint64_t part) {
  if (posted_board != nullptr) posted_board->part_at_risk = part;
}

}  // namespace cubelet
