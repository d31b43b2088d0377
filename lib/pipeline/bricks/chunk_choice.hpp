// Which axes of an array become a brick's frames and its volume, and in what chunk.
#pragma once

#include "pipeline/bricks/brick_samples.hpp"

namespace cubelet::pipeline {

// Where the shape leaves a doubt, this reads samples of the values and encodes them in each way.
// Unless it `may_join` them, each of the codec's axes is one of the array's, whose rank is then 4
// at most. The array is not empty. Throws Error if the request's lengths do not suit its rank.
BrickChunk choose_chunk(const SampleSource& source, Element element, const Dims& shape,
                        const Request& request, bool may_join);

// All that it might choose for a request with no wishes, whatever the values.
std::vector<BrickChunk> possible_chunks(const SampleSource& source, Element element,
                                        const Dims& shape);

}  // namespace cubelet::pipeline
