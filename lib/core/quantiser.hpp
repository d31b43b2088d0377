// From transform coefficients to codes and back, and from codes to the classes of their cells.
#pragma once

#include "core/cells.hpp"
#include "core/estimate.hpp"
#include "core/team.hpp"

namespace cubelet {

template <class T>
CUBELET_HOST_DEVICE T sum_of_cell(const T* columns, int cell) {
  const T* four = columns + cell * kCellEdge;
  return (four[0] + four[1]) + (four[2] + four[3]);
}

// Whether a row of cells lies inside the block.
CUBELET_HOST_DEVICE bool has_row(Shape shape, int row) {
  return (row >> 3) * kCellEdge < shape.z && (row & 7) * kCellEdge < shape.y;
}

struct Spectrum {
  Cost cost;        // for comparing transforms with each other only
  int significant;  // coefficients that a fine step would not round to 0
};

// Of the coefficients in tile(). log2(1 + 3 * mean^2) stands for a column's rate and distortion
// together.
template <class Team>
CUBELET_HOST_DEVICE Spectrum measure_spectrum(Team& team, Shape shape) {
  using Layout = typename Team::Layout;
  const auto* tile = team.tile();
  int logs = 0;
  int significant = 0;

  team.rows(kCellRows, [&](int row) {
    if (!has_row(shape, row)) return;
    team.lanes(kEdge, [&](int x) {
      float sum = 0;
      CUBELET_UNROLL
      for (int i = 0; i < kColumnValues; ++i) {
        const float size = absolute(static_cast<float>(tile[column_value_at<Layout>(row, x, i)]));
        sum += size;
        significant += size > 0.84F ? 1 : 0;
      }
      const float mean = sum * (1.0F / kColumnValues);
      logs += coarse_log2(fma(mean * 3, mean, 1.0F));
    });
  });
  return {team.sum(logs), team.sum(significant)};
}

// Few coefficients make little error, so they can take a coarser step for as many corrections.
// Moving any of the three numbers by a tenth costs under 0.3%.
CUBELET_HOST_DEVICE int step_for_density(int significant, int count) {
  const float density = (static_cast<float>(significant) + 1) / static_cast<float>(count);
  const float step = 1.85F - 0.27F * min(rough_log2(density) + 0.3F, 0.0F);
  return clamp(static_cast<int>(nearest(step * 8)) - 12, 0, kStepCount - 1);
}

// Coefficients in tile() become codes. The fewer non-zero codes a cell has, the more bits each one
// costs, and the further past the middle of a bin a coefficient must be to be rounded up.
template <class Team>
CUBELET_HOST_DEVICE void quantise(Team& team, Shape shape, int step) {
  using Real = typename Team::Real;
  using Code = CodeFor<Real>;
  using Layout = typename Team::Layout;
  Real* tile = team.tile();
  float* columns = team.notes().reals;
  const Real per_step = 1 / step_size<Real>(step);
  constexpr auto kFirstRounding = static_cast<Real>(0.4);
  team.rows(kCellRows, [&](int row) {
    team.lanes(kEdge, [&](int x) {
      int sum = 0;
      CUBELET_UNROLL
      for (int i = 0; i < kColumnValues; ++i) {
        const Real c = absolute(tile[column_value_at<Layout>(row, x, i)]);
        sum += static_cast<int>(min(fma(c, per_step, kFirstRounding), Real{32}));
      }
      columns[row * kEdge + x] = static_cast<float>(sum);
    });
  });
  constexpr float kStepsPerBit = 0.058F;  // ln(2) / 12: where a bit saved is worth the error added
  team.items(kBlockCells, [=](int cell) {
    const auto count = static_cast<float>(cell_count(shape, cell));
    const float bits_to_round_up = rough_log2(1 + count / (sum_of_cell(columns, cell) + 0.01F));
    const float rounding = 0.5F - kStepsPerBit * bits_to_round_up;
    CUBELET_UNROLL
    for (int i = 0; i < kCellEdge; ++i) columns[cell * kCellEdge + i] = rounding;
  });
  team.rows(kCellRows, [&](int row) {
    if (!has_row(shape, row)) return;
    team.lanes(kEdge, [&](int x) {
      const Real rounding = columns[row * kEdge + x];
      CUBELET_UNROLL
      for (int i = 0; i < kColumnValues; ++i) {
        Real& slot = tile[column_value_at<Layout>(row, x, i)];
        const auto size = static_cast<Code>(fma(absolute(slot), per_step, rounding));
        slot = bit_cast<Real>(slot < 0 ? -size : size);
      }
    });
  });
}

// Codes in tile() become coefficients.
template <class Team>
CUBELET_HOST_DEVICE void dequantise(Team& team, int step) {
  using Real = typename Team::Real;
  using Layout = typename Team::Layout;
  Real* tile = team.tile();
  const uint8_t* classes = team.notes().classes;
  const Real size = step_size<Real>(step);
  team.rows(kCellRows, [&](int row) {
    if (is_empty_row(classes, row)) return;
    team.lanes(kEdge, [&](int x) {
      CUBELET_UNROLL
      for (int i = 0; i < kColumnValues; ++i) {
        Real& slot = tile[column_value_at<Layout>(row, x, i)];
        slot = static_cast<Real>(as_code(slot)) * size;
      }
    });
  });
}

CUBELET_HOST_DEVICE int class_for_mean(float mean) {
  constexpr float kDenseFrom = 2.4F;
  const int sparse = 1 + (mean >= 0.094F) + (mean >= 0.25F) + (mean >= 0.56F) + (mean >= 1.17F);
  const float octaves = rough_log2(max(mean / kDenseFrom, 1.0F));
  return mean < kDenseFrom ? sparse : kFirstDenseClass + static_cast<int>(2 * octaves);
}

// Classes the cells of the codes in tile(), and returns what they will cost.
template <class Team>
CUBELET_HOST_DEVICE Cost classify(Team& team, Shape shape) {
  using Layout = typename Team::Layout;
  const auto* tile = team.tile();
  float* sums = team.notes().reals;
  uint32_t* logs = team.notes().words;
  uint8_t* classes = team.notes().classes;
  team.rows(kCellRows, [&](int row) {
    team.lanes(kEdge, [&](int x) {
      float sum = 0;
      int log_sum = 0;
      CUBELET_UNROLL
      for (int i = 0; i < kColumnValues; ++i) {
        const auto code = static_cast<float>(as_code(tile[column_value_at<Layout>(row, x, i)]));
        sum += absolute(code);
        log_sum += log_size(code);
      }
      sums[row * kEdge + x] = sum;
      logs[row * kEdge + x] = log_sum;
    });
  });
  int cost = 0;
  constexpr float kClassBits = 1.8F;
  team.items(kBlockCells, [&](int cell) {
    const auto count = static_cast<float>(max(cell_count(shape, cell), 1));
    const float sum = sum_of_cell(sums, cell);
    const auto log_sum = static_cast<float>(static_cast<int>(sum_of_cell(logs, cell)));
    // The mean, held down where a few large codes would dominate it.
    const float mean = min(sum / count, 2 * mean_from_logs(log_sum / count));
    // Class 1 has no escapes. Only where every magnitude is 0 or 1 do the two sums agree.
    const int least = sum * kLogOne == log_sum ? 1 : 2;
    classes[cell] = static_cast<uint8_t>(sum == 0 ? 0 : max(class_for_mean(mean), least));
    cost += sum == 0 ? 0 : static_cast<int>((count * bits_per_code(mean) + kClassBits) * kBitCost);
  });
  return team.sum(cost);
}

}  // namespace cubelet
