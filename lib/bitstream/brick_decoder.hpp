// Takes bricks from their bytes to the block decoder.
#pragma once

#include "bitstream/block_engine.hpp"
#include "bitstream/v1/body.hpp"

namespace cubelet {

class BrickDecoder {
 public:
  explicit BrickDecoder(BlockEngine& engine) : engine_(engine) {}

  void decode(std::span<DecodeJob> jobs);

 private:
  // The blocks of one precision that wait to be decoded.
  struct Queue {
    Batch batch;
    std::vector<BlockCode> codes;
  };

  void read(const DecodeJob& job);

  BlockEngine& engine_;
  BodyReader reader_;
  std::vector<BlockCode> codes_;
  std::array<Queue, 2> queues_;
  Arena pieces_;
};

}  // namespace cubelet
