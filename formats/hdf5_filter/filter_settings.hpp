// The numbers that HDF5 keeps with the filter. docs/filter.md lists them.
#pragma once

#include "formats/chunk/chunk_format.hpp"

namespace cubelet::h5 {

using FilterValues = std::vector<unsigned>;
inline constexpr size_t kMostFilterValues = 12;

// What a user gives to ask for a request's bound, speed and guards, and perhaps for a missing
// value.
FilterValues filter_values(const Request& request, std::optional<double> fill = {});
// What the plugin makes of those once it knows the dataset. `frame_axis` counts from 1, or is 0.
FilterValues filter_values(const ChunkFormat& format, unsigned frame_axis);

// These throw Error if the numbers mean nothing. The command's own ask for no loss.
Bound asked_bound(std::span<const unsigned> values);
// With the speed, and whether the bound alone is to be kept.
Request asked_request(std::span<const unsigned> values);
// Its bits. Nothing if none is asked for, or the type has no such number.
std::optional<uint64_t> asked_fill(std::span<const unsigned> values, Type type);
// Nothing unless the plugin has completed them.
std::optional<ChunkFormat> chunk_format_of(std::span<const unsigned> values);

}  // namespace cubelet::h5
