// Rule 1: the values that stand for something other than a measurement, though nothing declares
// them: gaps, saturation, dry cells, codes.
#pragma once

#include "guards/probe_numbers.hpp"

namespace cubelet {

// Each list has bits, the most frequent first.
struct FrequentValues {
  // Far more frequent than the values next to them. They count as data, and so toward the range.
  std::vector<uint64_t> marks;
  // Frequent, at an end, and well clear of the rest. They count as missing.
  std::vector<uint64_t> codes;
};

// Zero is in neither list where data of one sign runs smoothly down to it.
FrequentValues frequent_values(const ProbeNumbers& numbers);

// What integers saturate at, and packed data hides its fill value in. However rare, they are marks.
std::vector<uint64_t> limits_of(Type type);
// Likewise the highest value of integers, if it is that of a converter of 9 bits or more.
std::optional<uint64_t> full_scale(Type type, ValueRange range);

// Rule 5: -1 or 1 if no value may take or lose this sign, since it is rare; otherwise 0. `range` is
// that of the whole array, and `bound` is absolute.
int rare_sign(const ProbeNumbers& numbers, const Interval& range,
              const std::vector<uint64_t>& marks, double bound);

}  // namespace cubelet
