// How HDF5 knows cubelet's filter.
#pragma once

namespace cubelet::h5 {

inline constexpr int kCubeletFilter = 40097;
// Stored in each dataset, and shown by programs that lack the plugin.
inline constexpr const char* kCubeletFilterName = "cubelet (see 'cubelet plugin-path')";

}  // namespace cubelet::h5
