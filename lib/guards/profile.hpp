// What a look at an array's values tells.
#pragma once

#include <map>

#include "base/request.hpp"
#include "guards/probe_numbers.hpp"

namespace cubelet {

// One index along an axis, such as one height of an atmosphere.
struct Level {
  ValueRange range;            // both ends are 0 if no value is present
  uint64_t present_count = 0;  // found for a PSNR by level only
  double bound = 0;            // set by a decision that gives levels bounds of their own
};

struct Profile {
  // The next three are missing, though nothing declares them. The other members describe the rest,
  // but for `least_gap`.
  std::vector<uint64_t> sentinels{};  // repeated extremes, further from the rest than that spans
  std::vector<uint64_t> codes{};      // frequent ones that are nearer
  bool has_far_values = false;        // all that lie outside the range

  std::optional<ValueRange> range{};  // nothing if no value is present
  uint64_t present_count = 0;
  Real least_gap = 0;  // between two distinct values, or 0 if there are more than a few
  std::map<size_t, std::vector<Level>> levels{};  // by axis
  ProbeNumbers numbers{};
  std::vector<uint64_t> marks{};  // far more frequent than the values next to them
};

// What a profile is to leave out, and to find.
struct ProfileTerms {
  MissingValues missing{};
  std::vector<size_t> level_axes{};
  bool counts_levels = false;  // the values at each index along the first of those
  bool ranges_only = false;    // it takes no probe, and seeks no sentinels

  static auto parts(auto& self) {
    return std::tie(self.missing, self.level_axes, self.counts_levels, self.ranges_only);
  }
};

}  // namespace cubelet
