// A block costs about the same however thin it is, so a brick that is one line or one plane goes
// to the coder as a box. Its values keep their order, and so does its chunk.
#pragma once

#include "codec/brick.hpp"

namespace cubelet::pipeline {

struct Reshaped {
  Shape chunk;
  Shape brick;  // the chunk's first corner
};

// As they are, unless the chunk is thin and lengths that divide both save most of the blocks.
Reshaped reshape(Shape chunk, Shape brick);

// Whether a brick that is stored in these shapes has the values, in order, of one in its own.
bool is_folding(const Reshaped& own, const Reshaped& stored);
// The values of a brick in a chunk of this shape, seen in a folding of it.
View folded_view(const View& brick, Shape chunk, const Reshaped& stored);

}  // namespace cubelet::pipeline
