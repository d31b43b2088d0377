// A binary range coder with fixed odds. A writer and a reader have the same calls.
#pragma once

#include "codec/blocks/pool.hpp"

namespace cubelet {

// A run of 16-bit numbers from a pool, which a GPU fetches all at once. `first` is a multiple of 8.
template <int kCount>
class ShortRun {
 public:
  CUBELET_HOST_DEVICE ShortRun(const uint16_t* numbers, int first) {
    static_assert(sizeof parts_ <= Pool::kSlack);
    CUBELET_UNROLL
    for (int i = 0; i < kCount / 8; ++i)
      memcpy(parts_ + i, __builtin_assume_aligned(numbers + first + 8 * i, 16), sizeof(Eight));
  }
  CUBELET_HOST_DEVICE uint32_t operator[](int i) const {
    return parts_[i / 8].pairs[i / 2 % 4] >> 16 * (i % 2) & 0xffff;
  }

 private:
  struct alignas(16) Eight {
    uint32_t pairs[4];
  };
  Eight parts_[kCount / 8];
};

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

// It puts off its carries to the end, so that the lanes of a warp do not part ways for them.
class RangeWriter : public RangeState {
 public:
  static constexpr bool kReads = false;
  // A decision makes one digit at most, and the end this many. Each digit becomes a byte.
  static constexpr int kMostEndDigits = 2;

  // `digits` came from a pool.
  CUBELET_HOST_DEVICE explicit RangeWriter(uint16_t* digits) : digits_(digits) {}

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

  CUBELET_HOST_DEVICE Span finish(uint8_t* bytes) {
    const uint32_t size = size_bytes();
    low_ += size == shifts_ + 1 ? 0xffffff : 0xffff;
    while (shifts_ < size) shift();
    uint32_t sum = 0;
    constexpr int kRun = 32;
    const auto count = static_cast<int>(size);
    for (int first = (count - 1) / kRun * kRun; first >= 0; first -= kRun) {
      const ShortRun<kRun> digits(digits_, first);
      CUBELET_UNROLL
      for (int i = kRun - 1; i >= 0; --i) {
        if (first + i >= count) continue;
        sum = (sum >> 8) + digits[i];
        bytes[first + i] = static_cast<uint8_t>(sum);
      }
    }
    return {bytes, size};
  }

 private:
  CUBELET_HOST_DEVICE void shift() {
    digits_[shifts_++] = static_cast<uint16_t>(low_ >> 24);
    low_ = (low_ & 0xffffff) << 8;
  }

  uint16_t* digits_;
  uint64_t low_ = 0;  // with a carry above its 32 bits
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
