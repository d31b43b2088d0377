// What one look at an array's values tells.
#pragma once

#include <map>

#include "base/request.hpp"

namespace cubelet {

// The values that come back bit for bit and set no range, beside NaN and the infinities.
struct MissingValues {
  std::vector<uint64_t> fills{};
  std::optional<ValueRange> valid{};  // all outside it too

  // `rest` is the range of the other values, which stands in for a list that would grow too long.
  void add_sentinels(const std::vector<uint64_t>& sentinels, ValueRange rest) {
    if (fills.size() + sentinels.size() > kMaxFills)
      valid = rest;
    else
      fills.insert(fills.end(), sentinels.begin(), sentinels.end());
  }

  static auto parts(auto& self) { return std::tie(self.fills, self.valid); }
};

// One index along an axis, such as one height of an atmosphere.
struct Level {
  ValueRange range;            // both ends are 0 if no value is present
  uint64_t present_count = 0;  // found for a PSNR by level only
  double bound = 0;            // set by a decision on a rel bound by level
};

struct Profile {
  // Undeclared fill values: repeated extremes that lie further from the rest than the rest span.
  // The other members describe that rest, but for `least_gap`.
  std::vector<uint64_t> sentinels{};
  std::optional<ValueRange> range{};  // nothing if no value is present
  uint64_t present_count = 0;
  // Extremes that are no sentinels, and lie a million times as far out as the rest span.
  std::vector<uint64_t> far_values{};
  Real least_gap = 0;  // between two distinct values, or 0 if there are more than a few
  std::map<size_t, std::vector<Level>> levels{};  // by axis
};

// What a profile is to leave out, and to find.
struct ProfileTerms {
  MissingValues missing{};
  std::vector<size_t> level_axes{};
  bool counts_levels = false;  // the values at each index along the first of those

  static auto parts(auto& self) {
    return std::tie(self.missing, self.level_axes, self.counts_levels);
  }
};

}  // namespace cubelet
