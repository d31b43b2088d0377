// Codes the classes of a block's cells, each against a prediction from its neighbours.
#pragma once

#include "bitstream/v1/range_coder.hpp"
#include "core/cells.hpp"

namespace cubelet {

class ClassModel {
 public:
  // `family` sets apart the modes whose classes lie differently. A class is below `limit`.
  static constexpr int kFamilies = 3;

  template <class Coder>
  void code(Coder& coder, Shape shape, int family, int limit, uint8_t* classes) {
    Shape used;
    if constexpr (!Coder::kReads) used = used_cells(classes);
    used.z = extent_.z.code(coder, used.z);
    if (used.z == 0) return;
    used.y = extent_.y.code(coder, used.y - 1) + 1;
    used.x = extent_.x.code(coder, used.x - 1) + 1;
    for (int axis = 0; axis < 3; ++axis) {
      require(used[axis] <= divide_up(shape[axis], kCellEdge), "a cell lies outside its block");
    }
    auto& biases = biases_[family];
    for (int z = 0; z < used.z; ++z) {
      for (int y = 0; y < used.y; ++y) {
        for (int x = 0; x < used.x; ++x) {
          const int cell = (z * kCellsAcross + y) * kCellsAcross + x;
          const int back = z > 0 ? classes[cell - kCellsAcross * kCellsAcross] : -1;
          const int up = y > 0 ? classes[cell - kCellsAcross] : -1;
          const int left = x > 0 ? classes[cell - 1] : -1;
          classes[cell] = static_cast<uint8_t>(
              code_cell(coder, back, up, left, biases[cell], limit, classes[cell]));
        }
      }
    }
  }

 private:
  static constexpr int kOne = 48;  // predictions count in 48ths of a class
  static constexpr int kLevels = 5;

  struct Context {
    BitModel hit;
    BitModel above;
    BitModel further[2];
  };

  static Shape used_cells(const uint8_t* classes) {
    Shape used;
    uint64_t columns = 0;
    for (int row = 0; row < kCellsAcross * kCellsAcross; ++row) {
      uint64_t eight = 0;
      std::memcpy(&eight, classes + ptrdiff_t{row} * kCellsAcross, sizeof eight);
      if (eight == 0) continue;
      columns |= eight;
      used.z = row / kCellsAcross + 1;
      used.y = std::max(used.y, row % kCellsAcross + 1);
    }
    used.x = (static_cast<int>(std::bit_width(columns)) + 7) / 8;
    return used;
  }

  // A neighbour outside the block is -1. `bias` is how far this cell has lately been from the mean
  // of its neighbours.
  template <class Coder>
  int code_cell(Coder& coder, int back, int up, int left, int& bias, int limit, int value) {
    const int outside = (back < 0) + (up < 0) + (left < 0);
    const int sum = back + up + left + outside;
    if (sum == 0 && outside < 3) {
      // Among empty cells, where most cells of a sparse block are, one decision is enough.
      if (!coder.bit(stirs_, value != 0)) return 0;
      return checked(1 + code_run(coder, first_run_, value - 1, limit), limit);
    }
    constexpr int kShare[4] = {kOne / 3, kOne / 2, kOne, 0};
    const int mean = sum * kShare[outside];
    const int prediction = std::max(mean + bias, 0) + kOne / 2;
    const int centre = prediction / kOne;
    const int third = prediction % kOne / (kOne / 3);
    const int level = centre < 3 ? centre : (centre < kFirstDenseClass ? 3 : 4);
    const bool rough = std::max({back, up, left}) * kOne - mean >= kOne;
    Context& context = contexts_[level][third][rough];
    int coded = centre;
    if (!coder.bit(context.hit, value == centre)) {
      const bool above = centre == 0 || coder.bit(context.above, value > centre);
      const int distance = std::abs(value - centre);
      int steps = 1;
      if ((above || centre > 1) && coder.bit(context.further[above], distance > 1)) {
        steps = 2 + code_run(coder, runs_[above], distance - 2, limit);
      }
      coded += above ? steps : -steps;
    }
    checked(coded, limit);
    bias += (coded * kOne - mean - bias) >> (outside == 3 ? 1 : 2);
    return coded;
  }

  using Run = std::array<BitModel, 4>;

  template <class Coder>
  static int code_run(Coder& coder, Run& run, int value, int limit) {
    int steps = 0;
    while (coder.bit(run[std::min(steps, 3)], value > steps)) checked(++steps, limit);
    return steps;
  }

  static int checked(int kind, int limit) {
    require(kind >= 0 && kind < limit, "a cell's class is out of range");
    return kind;
  }

  struct {
    TreeModel<4> z;
    TreeModel<3> y, x;
  } extent_;
  BitModel stirs_;
  Run first_run_;
  Run runs_[2];
  Context contexts_[kLevels][3][2];
  std::array<int, kBlockCells> biases_[kFamilies] = {};
};

}  // namespace cubelet
