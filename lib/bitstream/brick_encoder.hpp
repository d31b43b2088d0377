// Takes bricks through survey, plan, learning, the block coder and the stream.
#pragma once

#include "bitstream/block_engine.hpp"
#include "bitstream/brick_plan.hpp"
#include "bitstream/v1/body.hpp"

namespace cubelet {

class BrickEncoder {
 public:
  explicit BrickEncoder(BlockEngine& engine) : engine_(engine) {}

  std::vector<EncodedBrick> encode(std::span<const View> bricks, const EncodeSettings& settings);

 private:
  struct Work {
    View values;
    BrickHeader header;
    BrickPlan plan;
    std::vector<int> coded;  // the blocks that are not constant
    Rotations rotations;
    EncodedBrick result;
  };

  std::vector<Work> plan(std::span<const View> bricks, const EncodeSettings& settings);
  void add_jobs(const Work& work, std::span<const int> blocks);
  void learn(std::span<Work* const> group);
  void code_blocks(std::span<Work* const> group);
  void try_verbatim(Work& work);

  BlockEngine& engine_;
  Batch batch_;
  BodyWriter writer_;
  std::vector<BlockCode> codes_;
};

}  // namespace cubelet
