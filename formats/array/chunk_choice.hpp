// Which axes of an array become a brick's frames and its volume, and in what chunk.
#pragma once

#include "formats/array/access.hpp"
#include "formats/array/array.hpp"
#include "formats/array/fold.hpp"

namespace cubelet::formats {

struct ChunkWishes {
  // If there are any, they overrule the access. Three are z, y and x, whatever the rank; any other
  // number go to the last axes.
  Dims lengths{};
  Access access = Access::kBoxes;
  // Each plane of a brick has one index along this axis; with `one_level`, each brick has.
  std::optional<size_t> level_axis{};
  bool one_level = false;
};

struct ChosenChunk {
  BrickChunk chunk;
  bool shortened =
      false;  // to other lengths than those wished for, beyond cutting them to the array
};

// Where the shape leaves a doubt, this reads samples of the values and encodes them in each way.
// The array is not empty. Throws Failure if the lengths do not suit its rank.
ChosenChunk choose_chunk(const Codec& codec, ArrayReader& values, Element element,
                         const Dims& shape, const Settings& settings, const ChunkWishes& wishes);

}  // namespace cubelet::formats
