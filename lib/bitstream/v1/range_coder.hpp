// An adaptive binary range coder for a brick's side information. The writer and the reader have
// the same calls: each takes the value to write, which the reader ignores, and returns the value
// that was coded. So one function describes a structure for both.
#pragma once

#include <algorithm>
#include <array>

#include "bitstream/bytes.hpp"
#include "core/number.hpp"

namespace cubelet {

// The chance of a 1, out of 65536. It starts as a running mean and ends as a decaying one.
class BitModel {
 public:
  [[nodiscard]] uint32_t chance() const { return chance_; }

  void learn(bool bit) {
    const int target = bit ? 65535 - kMargin : kMargin;
    chance_ = static_cast<uint16_t>(chance_ + (((target - chance_) * kRates[seen_]) >> 15));
    seen_ = static_cast<uint16_t>(seen_ + (seen_ < kMemory ? 1 : 0));
  }

 private:
  static constexpr int kMargin = 32;
  static constexpr int kMemory = 126;
  static constexpr auto kRates = [] {
    std::array<int, kMemory + 1> rates{};
    for (int seen = 0; seen <= kMemory; ++seen) rates[seen] = 32768 / (seen + 2);
    return rates;
  }();

  uint16_t chance_ = 32768;
  uint16_t seen_ = 0;
};

template <bool kReading>
class RangeCoder {
 public:
  static constexpr bool kReads = kReading;

  RangeCoder() requires(!kReading) = default;
  explicit RangeCoder(ByteSpan bytes) requires(kReading) : in_(bytes) {
    for (int i = 0; i < 4; ++i) code_ = code_ << 8 | next_byte();
  }

  bool bit(BitModel& model, bool value) {
    value = code(model.chance(), value);
    model.learn(value);
    return value;
  }

  // High bit first, each at even odds.
  uint64_t raw(int bit_count, uint64_t value) {
    uint64_t coded = 0;
    for (int i = bit_count - 1; i >= 0; --i)
      coded = coded << 1 | code(32768, (value >> i & 1) != 0);
    return coded;
  }

  // A reader takes the bytes past the end for zeros, so the fewest that will do are written.
  Bytes finish() requires(!kReading) {
    if (low_ != 0) put_byte(out_, (low_ >> 24) + 1);
    while (!out_.empty() && out_.back() == std::byte{0}) out_.pop_back();
    return std::move(out_);
  }

 private:
  bool code(uint32_t chance, bool value) {
    const uint32_t middle = low_ + static_cast<uint32_t>(uint64_t{high_ - low_} * chance >> 16);
    if constexpr (kReading) value = code_ <= middle;
    high_ = value ? middle : high_;
    low_ = value ? low_ : middle + 1;
    while (((low_ ^ high_) >> 24) == 0) {
      if constexpr (kReading) {
        code_ = code_ << 8 | next_byte();
      } else {
        put_byte(out_, low_ >> 24);
      }
      low_ <<= 8;
      high_ = high_ << 8 | 0xff;
    }
    return value;
  }

  uint32_t next_byte() { return next_ < in_.size() ? static_cast<uint32_t>(in_[next_++]) : 0; }

  uint32_t low_ = 0;
  uint32_t high_ = 0xffffffff;
  uint32_t code_ = 0;
  ByteSpan in_;
  size_t next_ = 0;
  Bytes out_;
};

using RangeWriter = RangeCoder<false>;
using RangeReader = RangeCoder<true>;

// A number below 2^kBits, high bit first, each bit modelled by those before it.
template <int kBits>
class TreeModel {
 public:
  template <class Coder>
  int code(Coder& coder, int value) {
    int node = 1;
    for (int i = kBits - 1; i >= 0; --i) {
      node = 2 * node + coder.bit(nodes_[node], (value >> i & 1) != 0);
    }
    return node - (1 << kBits);
  }

 private:
  std::array<BitModel, 1 << kBits> nodes_;
};

// A number of at most 2^kWidthBits - 1 bits, and at most 64: how many, then those below the first.
template <int kWidthBits>
class NumberModel {
 public:
  template <class Coder>
  uint64_t code(Coder& coder, uint64_t value) {
    const int width = width_.code(coder, static_cast<int>(std::bit_width(value)));
    require(width <= 64, "a number is too long");
    if (width < 2) return width;
    const uint64_t top = 2 + coder.bit(second_[width], (value >> (width - 2) & 1) != 0);
    return top << (width - 2) | coder.raw(width - 2, value);
  }

 private:
  TreeModel<kWidthBits> width_;
  std::array<BitModel, 1 << kWidthBits> second_;
};

}  // namespace cubelet
