// What a caller wants of an array, and where that is to go.
#pragma once

#include "base/array.hpp"
#include "base/selection.hpp"
#include "guards/profile.hpp"

namespace cubelet {

// A mean leaves out the values that are missing, and is never a missing value itself. A box that
// has no others gives one of them.
struct Extraction {
  Selection selection;
  ArrayWriter& writer;      // gets the result, from many threads
  MissingValues missing{};  // beside NaN and the infinities
  uint64_t lost_bits = 0;   // what a bad brick reads as, where the work goes on
};

}  // namespace cubelet
