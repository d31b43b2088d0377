// From any array to the bricks of a dataset.
#pragma once

#include "formats/array.hpp"
#include "formats/codec.hpp"
#include "formats/hdf5/target.hpp"
#include "formats/observer.hpp"

namespace cubelet::formats::h5 {

// The storage of a compressed dataset.
Storage brick_storage(const Dims& chunk, Element element);

// `bricks` is a new dataset with that storage. Gives up, and returns nothing, as soon as the bricks
// take more than `max_bytes`.
std::optional<cubelet_report> encode_bricks(const Codec& codec, const cubelet_settings& settings,
                                            ArrayReader& values, Target& target,
                                            const Dataset& bricks, uint64_t max_bytes,
                                            const Progress& progress);

}  // namespace cubelet::formats::h5
