// From a run of bytes to a part of their array, each in host or GPU memory.
#pragma once

#include "base/selection.hpp"
#include "pipeline/arrays/array_bytes.hpp"

namespace cubelet::pipeline {

// As Codec::decode_part.
CodecReport decode_array_part(Context& context, const ArrayBytes& array, const Dims& shape,
                              const Selection& selection, const std::vector<uint64_t>& more_fills,
                              const ArrayView& target, Stream stream);

}  // namespace cubelet::pipeline
