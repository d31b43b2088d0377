// What a caller wants of an array, and where that is to go.
#pragma once

#include "base/array.hpp"
#include "base/selection.hpp"
#include "guards/profile.hpp"

namespace cubelet {

// What means leave out, beside NaN and the infinities.
struct LeftOut {
  MissingValues missing{};
  // The encoder did not know of them all, so a brick's own coarse view would count some.
  bool is_more_than_coded = false;
};

// A mean leaves out the values that are missing, and is never a missing value itself. A box that
// has no others gives one of them.
struct Extraction {
  Selection selection;
  ArrayWriter& writer;  // gets the result, from many threads
  LeftOut left_out{};
  uint64_t lost_bits = 0;  // what a bad brick reads as, where the work goes on
};

}  // namespace cubelet
