// A binary range coder with fixed odds. A writer and a reader have the same calls.
#pragma once

#include "core/pool.hpp"

namespace cubelet {

class RangeState {
 public:
  // Whatever bytes follow these, the decisions stay the same.
  [[nodiscard]] CUBELET_HOST_DEVICE uint32_t size_bytes() const {
    return shifts_ + (range_ >> 25 != 0 ? 1 : 2);
  }

 protected:
  static constexpr uint32_t kLeast = 1U << 24;

  uint32_t range_ = ~0U;
  uint32_t shifts_ = 0;
};

// The caller gives it room enough.
class RangeWriter : public RangeState {
 public:
  static constexpr bool kReads = false;

  CUBELET_HOST_DEVICE explicit RangeWriter(uint8_t* bytes) : bytes_(bytes) {}

  // `odds` is the chance of true, in 256ths.
  CUBELET_HOST_DEVICE bool bit(int odds, bool value) {
    const uint32_t split = (range_ >> 8) * odds;
    low_ += value ? 0 : split;
    range_ = value ? split : range_ - split;
    if (range_ < kLeast) {
      shift();
      range_ <<= 8;
    }
    return value;
  }

  CUBELET_HOST_DEVICE Span finish() {
    const uint32_t size = size_bytes();
    low_ += size == shifts_ + 1 ? 0xffffff : 0xffff;
    while (shifts_ < size) shift();
    return {bytes_, size};
  }

 private:
  // It never reads back what it wrote, for which a GPU would have to wait.
  CUBELET_HOST_DEVICE void shift() {
    const auto top = static_cast<uint32_t>(low_ >> 24);
    if (top > 0xff) {
      bytes_[open_at_] = static_cast<uint8_t>(open_ + 1);
      for (uint32_t at = open_at_ + 1; at < shifts_; ++at) bytes_[at] = 0;
    }
    if (top != 0xff) {
      open_at_ = shifts_;
      open_ = top;
    }
    bytes_[shifts_++] = static_cast<uint8_t>(top);
    low_ = (low_ & 0xffffff) << 8;
  }

  uint8_t* bytes_;
  uint64_t low_ = 0;      // with a carry above its 32 bits
  uint32_t open_at_ = 0;  // the byte where a carry would end
  uint32_t open_ = 0;
};

// Past the end of its span it reads zeros.
class RangeReader : public RangeState {
 public:
  static constexpr bool kReads = true;

  CUBELET_HOST_DEVICE explicit RangeReader(Span bytes) : bytes_(bytes) {
    for (uint32_t i = 0; i < 4; ++i) code_ = code_ << 8 | byte(i);
    ahead_ = byte(4);
  }

  CUBELET_HOST_DEVICE bool bit(int odds, bool /*unknown*/) {
    const uint32_t split = (range_ >> 8) * odds;
    const bool value = code_ < split;
    code_ -= value ? 0 : split;
    range_ = value ? split : range_ - split;
    if (range_ < kLeast) {
      code_ = code_ << 8 | ahead_;
      range_ <<= 8;
      ahead_ = byte(++shifts_ + 4);
    }
    return value;
  }

 private:
  [[nodiscard]] CUBELET_HOST_DEVICE uint32_t byte(uint32_t at) const {
    return at < bytes_.size ? bytes_.data[at] : 0;
  }

  Span bytes_;
  uint32_t code_ = 0;
  uint32_t ahead_ = 0;
};

}  // namespace cubelet
