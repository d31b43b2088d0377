// The blocks of a brick, in order: x fastest.
#pragma once

#include "core/block.hpp"

namespace cubelet {

class BlockGrid {
 public:
  explicit BlockGrid(Shape brick)
      : brick_(brick), across_{blocks(brick.z), blocks(brick.y), blocks(brick.x)} {}

  [[nodiscard]] int64_t count() const { return across_.count(); }
  [[nodiscard]] Shape corner(int64_t index) const {
    return {static_cast<int>(index / across_.x / across_.y) * kEdge,
            static_cast<int>(index / across_.x % across_.y) * kEdge,
            static_cast<int>(index % across_.x) * kEdge};
  }
  [[nodiscard]] Shape shape(int64_t index) const {
    const Shape at = corner(index);
    return {min(brick_.z - at.z, kEdge), min(brick_.y - at.y, kEdge), min(brick_.x - at.x, kEdge)};
  }
  [[nodiscard]] View block(const View& brick, int64_t index) const {
    return brick.window(corner(index), shape(index));
  }

  // A brick has two bases for each axis: one for whole blocks, and one for the short last block.
  static constexpr int kBases = 6;
  static int basis_slot(int axis, Shape block) { return 2 * axis + (block[axis] < kEdge ? 1 : 0); }
  // 0 if no block uses the slot.
  [[nodiscard]] int basis_order(int slot) const {
    const int length = brick_[slot / 2];
    return slot % 2 == 1 ? length % kEdge : (length >= kEdge ? kEdge : 0);
  }

 private:
  static int blocks(int length) { return static_cast<int>(divide_up<int64_t>(length, kEdge)); }

  Shape brick_;
  Shape across_;
};

}  // namespace cubelet
