// The blocks of one frame of a brick, in order: x fastest.
#pragma once

#include "codec/blocks/block.hpp"

namespace cubelet {

class BlockGrid {
 public:
  CUBELET_HOST_DEVICE explicit BlockGrid(Shape brick)
      : brick_(brick), across_{blocks(brick.z), blocks(brick.y), blocks(brick.x)} {}

  [[nodiscard]] CUBELET_HOST_DEVICE int64_t count() const { return across_.count(); }
  [[nodiscard]] CUBELET_HOST_DEVICE int layer_count() const { return across_.y * across_.x; }
  [[nodiscard]] CUBELET_HOST_DEVICE Shape corner(int index) const {
    return {index / across_.x / across_.y * kEdge, index / across_.x % across_.y * kEdge,
            index % across_.x * kEdge};
  }
  [[nodiscard]] CUBELET_HOST_DEVICE Shape shape(int index) const {
    const Shape at = corner(index);
    return {min(brick_.z - at.z, kEdge), min(brick_.y - at.y, kEdge), min(brick_.x - at.x, kEdge)};
  }
  [[nodiscard]] CUBELET_HOST_DEVICE View block(const View& brick, int index) const {
    return brick.window(corner(index), shape(index));
  }

  // 0 if no block uses the slot.
  [[nodiscard]] CUBELET_HOST_DEVICE int basis_order(int slot) const {
    const int length = brick_[slot / 2];
    return slot % 2 == 1 ? length % kEdge : (length >= kEdge ? kEdge : 0);
  }

 private:
  CUBELET_HOST_DEVICE static int blocks(int length) {
    return static_cast<int>(divide_up<int64_t>(length, kEdge));
  }

  Shape brick_;
  Shape across_;
};

}  // namespace cubelet
