// What a brick promises of its values, and the scale on which they are worked.
#pragma once

#include "core/missing.hpp"

namespace cubelet {

// The numbers are part of the format.
enum class ErrorMode : uint8_t {
  kLossless,   // the same bits
  kAbsolute,   // |error| <= bound
  kPointwise,  // |error| <= bound * |value|
  kAverage,    // no hard bound: `bound` is half the quantiser's step, and RMSE <= about 0.6 of it
};

// One for each brick.
struct ValueMap {
  Type type = Type::kF32;
  ErrorMode error_mode = ErrorMode::kLossless;
  bool wide = false;
  bool fast = false;    // classes are kept in lists, and the encoder tries few modes
  int log_base = 0;     // pointwise: work is (log2 |value| - log_base) / unit
  double unit = 0;      // 0 if every block is exact
  uint64_t lowest = 0;  // bits of the values that decoded ones are held between
  uint64_t highest = 0;

  // The rest is the encoder's alone.
  double bound = 0;
  MissingRule missing;
  bool fill_in_range = false;  // so a decoded value could be mistaken for a missing one
};

// A unit and its inverse must both be normal numbers, with room to spare, in the brick's precision.
CUBELET_HOST_DEVICE bool is_valid_unit(double unit, bool wide) {
  return wide ? unit >= 0x1p-1000 && unit <= 0x1p1020 : unit >= 0x1p-100 && unit <= 0x1p100;
}

}  // namespace cubelet
