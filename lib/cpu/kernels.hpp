// The block coder's entry points. Each runs the code built for the best instruction set at hand.
#pragma once

#include "bitstream/block_engine.hpp"
#include "cpu/workspace.hpp"

namespace cubelet::cpu {

const char* instruction_set();

BlockSurvey survey(const View& block, const MissingRule& rule);
KeyRange keys_between(const View& block, const MissingRule& rule, KeyRange outer);

// `parts` has three entries, one for each axis.
void sample(Workspace& workspace, const Batch& batch, const BlockJob& job, GramParts* parts);
// The pieces are appended to the workspace's arena.
void encode(Workspace& workspace, const Batch& batch, const BlockJob& job, BlockCode& code);
void decode(Workspace& workspace, const Batch& batch, const BlockJob& job, const BlockCode& code,
            const std::byte* pieces);

// One transform alone, of one block of float32 or float64 values, with DCT bases.
void transform(Workspace& workspace, Stage stage, const Batch& batch, const BlockJob& job,
               const View& output);

}  // namespace cubelet::cpu
