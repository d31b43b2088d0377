// A turbo block, 2, 4 or 8 times shorter along each axis.
#pragma once

#include "cpu/turbo/turbo_kernels.hpp"

namespace cubelet::cpu {

inline Shape coarse_shape(Shape shape, int factor) {
  return {divide_up(shape.z, factor), divide_up(shape.y, factor), divide_up(shape.x, factor)};
}

// Where the wavelet's smooth part stands for means of the values, only that is read. Any other
// block is decoded to `block.values` and averaged. Returns false for a malformed record.
bool decode_coarse_block(TurboWorkspace& workspace, const turbo::TurboBlock& block,
                         turbo::TurboRecord record, int factor, const Fills& missing,
                         const View& target);

}  // namespace cubelet::cpu
