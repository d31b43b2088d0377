// A chunk's values, which libhdf5 asks for in a buffer of its own each time.
#pragma once

#include <memory>

#include "base/bytes.hpp"

namespace cubelet::h5 {

// Safe from many threads.
class DecodedChunk {
 public:
  static std::shared_ptr<const DecodedChunk> of(Bytes values);
  virtual ~DecodedChunk() = default;

  [[nodiscard]] virtual ByteSpan values() const = 0;
  // The same values in pages that buffers can share, or null if it has them or cannot get them. A
  // reader of one slice looks at a hundredth of a chunk, and a copy of all would take most of its
  // time.
  [[nodiscard]] virtual std::shared_ptr<const DecodedChunk> in_shared_pages() const = 0;
  // A buffer from malloc with the values, which its owner may change. Null unless it shares pages.
  [[nodiscard]] virtual void* buffer_without_copy() const = 0;
};

}  // namespace cubelet::h5
