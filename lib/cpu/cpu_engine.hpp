// The block coder on one CPU thread.
#pragma once

#include "bitstream/block_engine.hpp"

namespace cubelet::cpu {

std::unique_ptr<BlockEngine> make_engine();

void copy_view(const View& from, const View& to);

}  // namespace cubelet::cpu
