// What a Team knows of the block in hand. On a GPU it lies in shared memory.
#pragma once

#include "codec/blocks/block_plan.hpp"
#include "codec/blocks/estimate.hpp"
#include "codec/blocks/pool.hpp"

namespace cubelet {

// What each lossy mode cost, or would have. It is kUnaffordable for those that were not tried.
struct ModeCosts {
  Cost of[kBlockModes];
};

// How the modes stand on the block. A GPU has too few registers to hold this through a stage.
struct ModeDecision {
  uint32_t modes = 0;     // the lossy ones that may be tried
  bool taps_fit = false;  // the brick's taps were learned from blocks as thick as this
  bool labels = false;    // the whole brick looks like labels
  ModeCosts* costs = nullptr;
  BlockCode* result = nullptr;

  bool has_begun = false;
  bool is_settled = false;
  float other_transform = 0;  // its spectrum's cost, over that of the one that was taken

  // The rest are of the best trial.
  Mode mode = Mode::kConstant;
  Cost cost = kUnaffordable;
  Cost size = kUnaffordable;  // the cost, less that of the errors
  int spare = 1;
  int value_count = 0;
  int tail_bits = 0;
};

// The frame taps that were last fitted in a column. They serve later frames too, while they gain
// about as much.
struct ColumnTaps {
  bool lasts = false;
  bool is_exact = false;  // they are for exact numbers, and not for work values
  int16_t gain = 0;       // on the frame that they were fitted to
  Taps taps;              // none, if they did not pay
};

struct SharedState {
  ValueMap map;
  Model models[kModels];
  Pool pool;
  BlockSite site;
  BlockCode code;
  // The encoder's alone.
  BlockPlan plan;
  BlockHeader trial;
  ModeDecision mode_decision;
  ColumnTaps column_taps;
  uint32_t phases[kEdge];
};

}  // namespace cubelet
