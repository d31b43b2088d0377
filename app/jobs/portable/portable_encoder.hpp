// --portable: rounded values under shuffle and gzip, which any HDF5 program reads as it comes.
#pragma once

#include "api/cubelet.hpp"

namespace cubelet::app {

// The chunk in which to store an array that is read through `values`.
Dims portable_chunk(const ArrayReader& values, Element element, const Dims& shape);

// As Codec::encode, but the sink gets chunks of that shape in place of bricks. The codec is asked
// for the guards' decision alone.
std::optional<EncodeReport> encode_portably(const Codec& codec, const ArraySource& array,
                                            const Dims& chunk, const Request& request,
                                            BrickSink& sink, int threads);

}  // namespace cubelet::app
