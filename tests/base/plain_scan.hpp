// What a GPU's scan is to find, by a plain walk over values in host memory.
#pragma once

#include <map>

#include "base/missing.hpp"
#include "codec/coder.hpp"

namespace cubelet::test {

inline ScannedKeys plain_scan(const KeyScan& scan) {
  ScannedKeys found;
  std::map<uint64_t, uint64_t> listed;
  for (int axis = 0; axis < kRank; ++axis) {
    if (scan.by_index[axis] && !scan.lists_keys) found.by_index[axis].resize(scan.count[axis]);
  }
  const int size = size_of(scan.type);
  for_each_cell(Box::whole(std::to_array(scan.count)), Index{1, 1, 1, 1}, [&](const Box& point) {
    uint64_t place = point.start[3];
    for (int axis = 0; axis < 3; ++axis) place += point.start[axis] * scan.pitch[axis];
    uint64_t bits = 0;
    std::memcpy(&bits, scan.values + place * size, size);
    if (is_missing({scan.fills}, scan.type, bits)) return;
    const uint64_t key = key_of(scan.type, bits);
    if (scan.lists_keys) {
      const bool has_room = listed.size() < kMostListedKeys || listed.contains(key);
      if (!scan.ordinary.holds(key) && has_room) ++listed[key];
      return;
    }
    ++found.present_count;
    found.range.add({key, key});
    for (int axis = 0; axis < kRank; ++axis) {
      if (scan.by_index[axis]) found.by_index[axis][point.start[axis]].add({key, key});
    }
  });
  for (const auto& [key, count] : listed)
    found.listed.push_back({key, std::min<uint64_t>(count, 2)});
  return found;
}

}  // namespace cubelet::test
