// The lowest and highest value in each row and each column of a plane, in one pass.
#pragma once

#include <algorithm>
#include <span>

#include "core/volume.hpp"

namespace cubelet::cpu {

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

inline constexpr size_t kMaxExcludedKeys = 26;

// Passes the keys that lie within an interval, but for a few.
struct KeyFilter {
  KeyInterval within;
  std::span<const uint64_t> excluded;
};

// Values are aligned to their size, and each row is dense.
struct Rows {
  const std::byte* data;
  Type type;
  size_t length;
  size_t count;
  size_t pitch_bytes;
};

// The keys so far in each column, as unsigned integers of the values' size.
struct ColumnKeys {
  std::byte* lowest;
  std::byte* highest;
};

// Sets `of_rows`, and widens `columns`, by the values that pass the filter.
void find_key_ranges(const Rows& rows, const KeyFilter& filter, KeyInterval* of_rows,
                     const ColumnKeys& columns);

}  // namespace cubelet::cpu
