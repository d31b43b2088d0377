// What a Team knows of the block in hand. On a GPU it lies in shared memory.
#pragma once

#include "core/block_plan.hpp"
#include "core/pool.hpp"

namespace cubelet {

struct Desk {
  ValueMap map;
  Model models[kModels];
  Pool pool;
  BlockSite site;
  BlockCode code;
  // The encoder's alone.
  BlockPlan plan;
  BlockHeader trial;
};

}  // namespace cubelet
