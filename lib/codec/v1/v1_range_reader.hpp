// The adaptive binary range decoder of the side information.
#pragma once

#include <array>

#include "base/bytes.hpp"

namespace cubelet::v1 {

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

template <int kBits>
struct TreeModel {
  std::array<BitModel, 1 << kBits> nodes;
};

template <int kWidthBits>
struct NumberModel {
  TreeModel<kWidthBits> width;
  std::array<BitModel, 1 << kWidthBits> second;
};

class V1RangeReader {
 public:
  explicit V1RangeReader(ByteSpan bytes) : in_(bytes) {
    for (int i = 0; i < 4; ++i) code_ = code_ << 8 | next_byte();
  }

  bool bit(BitModel& model) {
    const bool value = decide(model.chance());
    model.learn(value);
    return value;
  }

  // High bit first, each at even odds.
  uint64_t raw(int bit_count) {
    uint64_t value = 0;
    for (int i = 0; i < bit_count; ++i) value = value << 1 | (decide(32768) ? 1 : 0);
    return value;
  }

  template <int kBits>
  int tree(TreeModel<kBits>& model) {
    int node = 1;
    for (int i = 0; i < kBits; ++i) node = 2 * node + (bit(model.nodes[node]) ? 1 : 0);
    return node - (1 << kBits);
  }

  template <int kWidthBits>
  uint64_t number(NumberModel<kWidthBits>& model) {
    const int width = tree(model.width);
    require(width <= 64, "a number is too long");
    if (width < 2) return width;
    const uint64_t top = bit(model.second[width]) ? 3 : 2;
    return top << (width - 2) | raw(width - 2);
  }

  // Counts ones. More than `most` of them are damage, for this `cause`.
  int run(std::span<BitModel> models, int most, const char* cause) {
    int steps = 0;
    while (bit(models[std::min<size_t>(steps, models.size() - 1)])) require(++steps <= most, cause);
    return steps;
  }

 private:
  bool decide(uint32_t chance) {
    const uint32_t middle = low_ + static_cast<uint32_t>(uint64_t{high_ - low_} * chance >> 16);
    const bool value = code_ <= middle;
    high_ = value ? middle : high_;
    low_ = value ? low_ : middle + 1;
    while (((low_ ^ high_) >> 24) == 0) {
      code_ = code_ << 8 | next_byte();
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
};

}  // namespace cubelet::v1
