// The values that come back bit for bit and set no range, beside NaN and the infinities.
#pragma once

#include <tuple>
#include <vector>

#include "base/bound.hpp"
#include "base/volume.hpp"

namespace cubelet {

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
  friend bool operator==(const MissingValues&, const MissingValues&) = default;
};

}  // namespace cubelet
