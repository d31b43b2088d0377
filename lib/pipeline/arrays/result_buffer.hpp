// The memory of an encoded volume. Touching fresh pages is slower than a GPU encodes, so a context
// keeps the last result that was freed, for the next one to be written into.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace cubelet::pipeline {

// Gives the memory back to the SpareResult that it came from, or frees it if that is gone.
struct ReleaseResult {
  void operator()(std::byte* bytes) const;
};
using ResultBytes = std::unique_ptr<std::byte, ReleaseResult>;

// Safe from many threads.
class SpareResult : public std::enable_shared_from_this<SpareResult> {
 public:
  SpareResult() = default;
  SpareResult(const SpareResult&) = delete;
  SpareResult& operator=(const SpareResult&) = delete;
  ~SpareResult();

  // The kept memory, or a new result of no capacity.
  ResultBytes take();

 private:
  friend ReleaseResult;
  std::atomic<std::byte*> kept_ = nullptr;
};

uint64_t capacity_of(const ResultBytes& bytes);
// Keeps as much of the contents as fits.
void set_capacity(ResultBytes& bytes, uint64_t capacity_bytes);

}  // namespace cubelet::pipeline
