// What a brick promises of its values, and the scale on which they are worked.
#pragma once

#include "base/missing.hpp"

namespace cubelet {

// The numbers are part of the format.
enum class ErrorMode : uint8_t {
  kLossless,   // the same bits
  kAbsolute,   // |error| <= bound
  kPointwise,  // |error| <= bound * |value|
  kAverage,    // no hard bound: `bound` is half the quantiser's step, and RMSE <= about 0.6 of it
};

// One for a brick, or one for each of its planes.
struct Scale {
  double unit = 0;
  uint64_t lowest = 0;  // bits of the values that decoded ones are held between
  uint64_t highest = 0;
  double bound = 0;  // the encoder's alone
};

// The distinct values of a brick that has few.
struct Palette {
  uint64_t* keys = nullptr;  // rising
  int count = 0;
  // The encoder's alone: a hash table from keys to their ranks.
  int slot_bits = 0;
  uint64_t* slots = nullptr;
  uint16_t* ranks = nullptr;
};

// One for each brick.
struct ValueMap {
  Type type = Type::kF32;
  ErrorMode error_mode = ErrorMode::kLossless;
  bool wide = false;
  bool lossy = false;     // otherwise there is no scale, and every block is exact
  bool anchored = false;  // work values count from 0 where that is in range, and zeros are kept
  bool by_plane = false;
  int log_base = 0;  // pointwise: work is (log2 |value| - log_base) / unit
  Scale scale;
  Scale* planes = nullptr;  // frame by frame
  Palette palette;

  // The rest is the encoder's alone.
  MissingRule missing;
  bool fast = false;
  bool fill_in_range = false;  // so a decoded value could be mistaken for a missing one
  bool pinned = false;         // the values of these bits stay exact
  float lean = 0;              // as in EncodeSettings
  uint64_t pinned_lowest = 0;
  uint64_t pinned_highest = 0;

  [[nodiscard]] CUBELET_HOST_DEVICE const Scale& scale_of(int plane) const {
    return by_plane ? planes[plane] : scale;
  }
  // -1 or 1 for a pinned extreme, and otherwise 0.
  [[nodiscard]] CUBELET_HOST_DEVICE int pull(uint64_t bits) const {
    return !pinned ? 0 : (bits == pinned_lowest ? -1 : (bits == pinned_highest ? 1 : 0));
  }
};

// A unit and its inverse must both be normal numbers, with room to spare, in the brick's precision.
CUBELET_HOST_DEVICE bool is_valid_unit(double unit, bool wide) {
  return wide ? unit >= 0x1p-1000 && unit <= 0x1p1020 : unit >= 0x1p-100 && unit <= 0x1p100;
}

}  // namespace cubelet
