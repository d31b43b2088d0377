// Host memory for the pieces of a batch of blocks. It grows without being cleared, and is reused.
#pragma once

#include <algorithm>
#include <memory>

#include "base/bytes.hpp"
#include "codec/blocks/block.hpp"

namespace cubelet {

struct ArenaSlot {
  size_t start = 0;
  size_t size_bytes = 0;
};

class Arena {
 public:
  // A whole cell may be read up to this far past the end of any extent.
  static constexpr size_t kSlack = 64;

  // Of the content: no more than it has, with any room() that has been filled.
  void set_size(size_t size_bytes) { size_ = size_bytes; }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] std::byte* data() const { return memory_.get(); }
  [[nodiscard]] ByteSpan bytes() const { return {data(), size_}; }
  [[nodiscard]] ByteSpan bytes(ArenaSlot extent) const {
    return {data() + extent.start, extent.size_bytes};
  }

  // Where this many more bytes can go. Earlier addresses go stale; earlier extents do not.
  std::byte* room(size_t size_bytes) {
    if (size_ + size_bytes + kSlack > capacity_) {
      const size_t capacity = std::max(capacity_ * 2, size_ + size_bytes + kSlack);
      auto larger = std::make_unique_for_overwrite<std::byte[]>(capacity);
      std::copy_n(data(), size_, larger.get());
      memory_ = std::move(larger);
      capacity_ = capacity;
    }
    return data() + size_;
  }

  // Aligned to 8.
  ArenaSlot allocate(size_t size_bytes) {
    const size_t start = (size_ + 7) & ~size_t{7};
    room(start - size_ + size_bytes);
    size_ = start + size_bytes;
    return {start, size_bytes};
  }

  ArenaSlot append(ByteSpan bytes) {
    const ArenaSlot extent = allocate(bytes.size());
    std::copy(bytes.begin(), bytes.end(), data() + extent.start);
    return extent;
  }

 private:
  std::unique_ptr<std::byte[]> memory_;
  size_t capacity_ = 0;
  size_t size_ = 0;
};

}  // namespace cubelet
