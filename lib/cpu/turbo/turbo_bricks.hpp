// Turbo bricks, block by block, on the calling thread.
#pragma once

#include "codec/arena.hpp"
#include "codec/coder.hpp"

namespace cubelet::turbo {
class TurboPlan;
struct TurboRules;
}  // namespace cubelet::turbo

namespace cubelet::cpu {

struct TurboWorkspace;

class TurboBricks {
 public:
  TurboBricks();
  ~TurboBricks();

  // `room` is aligned to 4. Returns nothing if the brick does not fit.
  std::optional<PlacedBrick> encode(const turbo::TurboPlan& plan, const turbo::TurboRules& rules,
                                    std::span<std::byte> room);

  // For a brick whose checksum is right. Throws Error (kDamaged).
  void decode(const DecodeJob& job, const BrickHeader& header);

 private:
  std::unique_ptr<TurboWorkspace> workspace_;
  Arena aligned_brick_;
  Arena block_values_;
};

}  // namespace cubelet::cpu
