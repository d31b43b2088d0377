// How a compressed array will be read, which sets the shape of its bricks.
#pragma once

#include <array>

namespace cubelet::formats {

enum class Access {
  kBoxes,   // any part
  kMaps,    // one plane of the last two axes
  kSeries,  // one point, along the first axis
};
inline constexpr std::array<const char*, 3> kAccessNames = {"boxes", "maps", "series"};

}  // namespace cubelet::formats
