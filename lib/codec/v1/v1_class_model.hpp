// Reads the classes of a block's cells, each against a prediction from its neighbours.
#pragma once

#include <algorithm>

#include "codec/v1/v1_block.hpp"
#include "codec/v1/v1_range_reader.hpp"

namespace cubelet::v1 {

inline constexpr const char* kBadClass = "a cell's class is out of range";
inline constexpr const char* kCellOutside = "a cell lies outside its block";

constexpr int class_count(bool wide) { return kFirstDenseClass + 2 * (wide ? 64 : 32); }

class ClassModel {
 public:
  explicit ClassModel(bool wide) : limit_(class_count(wide)) {}

  void read(V1RangeReader& in, V1Block& block) {
    Shape used{in.tree(extent_z_), 0, 0};
    if (used.z == 0) return;
    used.y = in.tree(extent_y_) + 1;
    used.x = in.tree(extent_x_) + 1;
    for (int axis = 0; axis < 3; ++axis) {
      require(used[axis] <= divide_up(block.shape[axis], kCellEdge), kCellOutside);
    }
    const int family =
        block.mode == V1Mode::kBasis ? 0 : (block.mode == V1Mode::kDifference ? 2 : 1);
    auto& classes = block.classes;
    for (int z = 0; z < used.z; ++z) {
      for (int y = 0; y < used.y; ++y) {
        for (int x = 0; x < used.x; ++x) {
          const int cell = (z * kCellsAcross + y) * kCellsAcross + x;
          const int back = z > 0 ? classes[cell - kCellsAcross * kCellsAcross] : -1;
          const int up = y > 0 ? classes[cell - kCellsAcross] : -1;
          const int left = x > 0 ? classes[cell - 1] : -1;
          const int kind = read_cell(in, back, up, left, biases_[family][cell]);
          require(kind >= 0 && kind < limit_, kBadClass);
          classes[cell] = static_cast<uint8_t>(kind);
        }
      }
    }
  }

 private:
  static constexpr int kOne = 48;  // predictions count in 48ths of a class

  struct Context {
    BitModel hit;
    BitModel above;
    BitModel further[2];
  };

  // A neighbour outside the block is -1. `bias` is how far this cell has lately been from the mean
  // of its neighbours.
  int read_cell(V1RangeReader& in, int back, int up, int left, int& bias) {
    const int outside = (back < 0) + (up < 0) + (left < 0);
    const int sum = back + up + left + outside;
    if (sum == 0 && outside < 3) {
      return in.bit(stirs_) ? 1 + in.run(first_run_, limit_, kBadClass) : 0;
    }
    constexpr int kShare[4] = {kOne / 3, kOne / 2, kOne, 0};
    const int mean = sum * kShare[outside];
    const int prediction = std::max(mean + bias, 0) + kOne / 2;
    const int centre = prediction / kOne;
    const int band = centre < 3 ? centre : (centre < kFirstDenseClass ? 3 : 4);
    const bool rough = std::max({back, up, left}) * kOne - mean >= kOne;
    Context& context = contexts_[band][prediction % kOne / (kOne / 3)][rough];
    int kind = centre;
    if (!in.bit(context.hit)) {
      const bool above = centre == 0 || in.bit(context.above);
      const bool further = (above || centre > 1) && in.bit(context.further[above]);
      const int distance = further ? 2 + in.run(runs_[above], limit_, kBadClass) : 1;
      kind += above ? distance : -distance;
    }
    bias += (kind * kOne - mean - bias) >> (outside == 3 ? 1 : 2);
    return kind;
  }

  int limit_;
  TreeModel<4> extent_z_;
  TreeModel<3> extent_y_, extent_x_;
  BitModel stirs_;
  std::array<BitModel, 4> first_run_, runs_[2];
  Context contexts_[5][3][2];
  std::array<int, kBlockCells> biases_[3] = {};
};

}  // namespace cubelet::v1
