// Keys are unsigned integers that sort as the values do which they stand for.
#pragma once

#include <algorithm>

#include "base/volume.hpp"

namespace cubelet {

// Of keys, as key_of() gives them. Both ends belong to it.
struct KeyInterval {
  uint64_t lowest = ~uint64_t{0};
  uint64_t highest = 0;

  [[nodiscard]] bool empty() const { return lowest > highest; }
  [[nodiscard]] bool holds(uint64_t key) const { return key >= lowest && key <= highest; }
  [[nodiscard]] bool holds(const KeyInterval& other) const {
    return other.empty() || (holds(other.lowest) && holds(other.highest));
  }
  void add(const KeyInterval& other) {
    if (other.empty()) return;
    lowest = std::min(lowest, other.lowest);
    highest = std::max(highest, other.highest);
  }
};

struct SeenKey {
  uint64_t key;
  uint64_t count;  // 2 stands for any more
};

}  // namespace cubelet
