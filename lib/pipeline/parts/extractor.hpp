// Works through an extraction tile by tile, on the CPU's threads, with a brick's memory for each.
// The result does not depend on the number of threads.
#pragma once

#include "base/fold.hpp"
#include "pipeline/context.hpp"
#include "pipeline/layout.hpp"
#include "pipeline/parts/extraction.hpp"

namespace cubelet::pipeline {

// Fetches only the bricks that hold a pick, and does not use `io.write`.
CodecReport extract_from_bricks(Context& context, const Layout& layout, const Fold& fold,
                                const DecodeIo& io, const Extraction& extraction);

void extract_from_values(Context& context, ArrayReader& values, Type type, const Dims& shape,
                         const Extraction& extraction);

// The lengths of a whole brick along the array's axes. The array is not empty.
Dims brick_cell(const Layout& layout, const Fold& fold);

}  // namespace cubelet::pipeline
