// The steps, on the CPU. Those that gain by it run code built for the best instruction set at hand.
#pragma once

#include "codec/blocks/body/batch.hpp"
#include "codec/blocks/body/step.hpp"
#include "cpu/workspace.hpp"

namespace cubelet::cpu {

const char* instruction_set();

// These return whether the step is one of theirs.
bool plan(Step step, const Batch& batch);
bool work_on_streams(Step step, const Batch& batch);
bool work_on_pyramids(Step step, const Batch& batch);

void encode_blocks(Workspace& workspace, const Batch& batch, Phase phase);
void decode_blocks(Workspace& workspace, const Batch& batch);

// One transform alone, of one block of float32 or float64 values.
void transform(Workspace& workspace, Stage stage, const View& input, const Model& model,
               const View& output);

}  // namespace cubelet::cpu
