// What the encoder decides for a brick once it has surveyed the blocks.
#pragma once

#include "bitstream/coder.hpp"

namespace cubelet {

struct BlockPlan {
  BlockHeader start;  // of a constant block, all there is; any other mode stands for "not constant"
  bool try_exact = false;
  bool mixed_missing = false;
};

struct BrickPlan {
  ValueMap map;
  std::vector<BlockPlan> blocks;
};

ErrorMode error_mode_of(const EncodeSettings& settings);
MissingRule missing_rule(const EncodeSettings& settings);

BrickPlan plan_brick(const View& brick, std::span<const BlockSurvey> surveys,
                     const EncodeSettings& settings);

}  // namespace cubelet
