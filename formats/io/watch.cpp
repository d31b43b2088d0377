#include "formats/io/watch.hpp"

#include <unistd.h>

#include <algorithm>

namespace cubelet::formats {
namespace {

constexpr uint64_t kSoundSeconds = 5;
constexpr uint64_t kDamagedSeconds = 1;
constexpr uint64_t kBytesPerSecond = 1 << 20;  // one call may walk an index that fills the file
constexpr uint64_t kMostSeconds = 300;

WatchBoard* posted_board = nullptr;

WatchBoard::Slot* claim_slot() {
  if (posted_board == nullptr) return nullptr;
  const uint32_t index = posted_board->slot_count++;
  if (index >= posted_board->slots.size()) return nullptr;
  posted_board->slots[index].thread = gettid();
  return &posted_board->slots[index];
}

WatchBoard::Slot& own_slot() {
  thread_local WatchBoard::Slot unseen{};
  thread_local WatchBoard::Slot* const slot = claim_slot();
  return slot != nullptr ? *slot : unseen;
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

}  // namespace cubelet::formats
