// From any array to the bricks of a dataset.
#pragma once

#include "api/cubelet.hpp"
#include "formats/array/array.hpp"
#include "formats/array/observer.hpp"
#include "formats/cluster/remote_crew.hpp"
#include "formats/hdf5/brick_storage.hpp"
#include "formats/hdf5/target_file.hpp"

namespace cubelet::formats::h5 {

// `bricks` is a new dataset with a brick_storage(). Gives up, and returns nothing, as soon as the
// bricks take more than `max_bytes`.
std::optional<CodecReport> encode_bricks(const Codec& codec, const Settings& settings,
                                         ArrayReader& values, Target& target, const Dataset& bricks,
                                         uint64_t max_bytes, const Progress& progress,
                                         const std::optional<cluster::Assignment>& elsewhere);

}  // namespace cubelet::formats::h5
