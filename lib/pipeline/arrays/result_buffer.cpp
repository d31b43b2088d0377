#include "pipeline/arrays/result_buffer.hpp"

#include <cstdlib>
#include <tuple>

namespace cubelet::pipeline {
namespace {

constexpr uint64_t kMaxSpareBytes = uint64_t{256} << 20;

// Lies in front of the bytes, since cubelet_free is given nothing else. realloc may move it.
struct alignas(std::max_align_t) Prefix {
  std::weak_ptr<SpareResult>* home;
  uint64_t capacity_bytes;
};

Prefix* prefix_of(std::byte* bytes) { return reinterpret_cast<Prefix*>(bytes) - 1; }

Prefix* reallocate(Prefix* old, uint64_t capacity_bytes) {
  auto* moved = static_cast<Prefix*>(std::realloc(old, sizeof(Prefix) + capacity_bytes));
  if (moved == nullptr) throw std::bad_alloc();
  moved->capacity_bytes = capacity_bytes;
  return moved;
}

void free_result(std::byte* bytes) {
  if (bytes == nullptr) return;
  delete prefix_of(bytes)->home;
  std::free(prefix_of(bytes));
}

}  // namespace

void ReleaseResult::operator()(std::byte* bytes) const {
  const std::shared_ptr<SpareResult> home = prefix_of(bytes)->home->lock();
  const bool keep = home && prefix_of(bytes)->capacity_bytes <= kMaxSpareBytes;
  free_result(keep ? home->kept_.exchange(bytes) : bytes);
}

SpareResult::~SpareResult() { free_result(kept_); }

ResultBytes SpareResult::take() {
  if (std::byte* kept = kept_.exchange(nullptr)) return ResultBytes(kept);
  auto home = std::make_unique<std::weak_ptr<SpareResult>>(weak_from_this());
  Prefix* prefix = reallocate(nullptr, 0);
  prefix->home = home.release();
  return ResultBytes(reinterpret_cast<std::byte*>(prefix + 1));
}

uint64_t capacity_of(const ResultBytes& bytes) { return prefix_of(bytes.get())->capacity_bytes; }

void set_capacity(ResultBytes& bytes, uint64_t capacity_bytes) {
  Prefix* moved = reallocate(prefix_of(bytes.get()), capacity_bytes);
  std::ignore = bytes.release();
  bytes.reset(reinterpret_cast<std::byte*>(moved + 1));
}

}  // namespace cubelet::pipeline
