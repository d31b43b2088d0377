// The lowest and highest value in each row and each column of a plane, in one pass.
#pragma once

#include <span>

#include "base/keys.hpp"

namespace cubelet::cpu {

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

// Sets `of_rows`, and widens `columns`, by the values that pass the filter, and counts them.
uint64_t find_key_ranges(const Rows& rows, const KeyFilter& filter, KeyInterval* of_rows,
                         const ColumnKeys& columns);

}  // namespace cubelet::cpu
