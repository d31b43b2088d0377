// Inflates a brick's streams on the host, as far as its wanted blocks lie in them.
#pragma once

#include "codec/blocks/body/batch.hpp"
#include "codec/sections.hpp"

namespace cubelet {

// For a batch in host memory whose blocks are linked to their pieces. A bad frame fails its brick.
void inflate_wanted_streams(const Batch& batch, SectionReader& reader);

}  // namespace cubelet
