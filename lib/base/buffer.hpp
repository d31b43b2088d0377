// Scratch memory that is never cleared.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace cubelet {

class Buffer {
 public:
  // At least `size` bytes. Growing loses what the buffer held.
  std::span<std::byte> take(size_t size) {
    if (size > capacity_ || !bytes_) {
      bytes_.reset(static_cast<std::byte*>(::operator new(size)));
      capacity_ = size;
    }
    return {bytes_.get(), size};
  }
  [[nodiscard]] std::byte* data() const { return bytes_.get(); }

 private:
  struct Release {
    void operator()(std::byte* bytes) const { ::operator delete(bytes); }
  };

  std::unique_ptr<std::byte, Release> bytes_;
  size_t capacity_ = 0;
};

}  // namespace cubelet
