// From transform coefficients to codes and back, and from codes to the classes of their cells.
#pragma once

#include "codec/blocks/cells.hpp"
#include "codec/blocks/estimate.hpp"
#include "codec/blocks/team.hpp"

namespace cubelet {

template <class T>
CUBELET_HOST_DEVICE T sum_of_cell(const T* columns, int cell) {
  const T* four = columns + cell * kCellEdge;
  return (four[0] + four[1]) + (four[2] + four[3]);
}

// Of a small number that is not negative. A GPU adds faster than it converts.
template <class Real>
CUBELET_HOST_DEVICE int whole_part(Real x) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(Real) == 4) return bit_cast<int>(__fadd_rz(x, 0x1p23F)) - 0x4b000000;
#endif
  return static_cast<int>(x);
}

// Whether a row of cells lies inside the block.
CUBELET_HOST_DEVICE bool has_row(Shape shape, int row) {
  return (row >> 3) * kCellEdge < shape.z && (row & 7) * kCellEdge < shape.y;
}

inline constexpr int kSpectrumBit = 2 * kLogOne / kColumnValues;  // about

struct Spectrum {
  Cost cost;        // for comparing transforms with each other only
  int significant;  // coefficients that a fine step would not round to 0
};

CUBELET_HOST_DEVICE bool is_significant(float size) { return size > 0.84F; }

// Of the coefficients in tile(). log2(1 + 3 * mean^2) stands for a column's rate and distortion
// together.
template <class Team>
CUBELET_STAGE Spectrum measure_spectrum(Team& team, Shape shape) {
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
        significant += is_significant(size) ? 1 : 0;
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
  const float step = 1.85F - 0.29F * min(rough_log2(density) + 0.3F, 0.0F);
  return clamp(static_cast<int>(nearest(step * 8)) - 12, 0, kStepCount - 1);
}

inline constexpr int kStepOfTwoUnits = 4;

// What the classes are chosen from. They are left in notes(), by column.
struct ColumnSums {
  float sizes = 0;
  int logs = 0;

  CUBELET_HOST_DEVICE void add(float code) {
    sizes += absolute(code);
    logs += log_size(code);
  }
  CUBELET_HOST_DEVICE void store(BlockNotes* notes, int column) const {
    notes->reals[column] = sizes;
    notes->words[column] = logs;
  }
};

// The fewer non-zero codes a cell has, the more bits each one costs, and the further past the
// middle of a bin a coefficient must be to be rounded up. So rough codes come first.
template <class Real>
CUBELET_HOST_DEVICE int rough_magnitude(Real coefficient, Real per_step) {
  return whole_part(min(fma(absolute(coefficient), per_step, static_cast<Real>(0.3)), Real{32}));
}

CUBELET_HOST_DEVICE float rounding_for(float count, float rough_sum) {
  constexpr float kStepsPerBit = 0.058F;  // ln(2) / 12: where a bit saved is worth the error added
  return rough_sum > 0 ? 0.5F - kStepsPerBit * rough_log2(1 + count / (rough_sum + 0.01F)) : 0;
}

template <class Real>
CUBELET_HOST_DEVICE CodeFor<Real> code_of(Real coefficient, Real per_step, Real rounding) {
  const auto steps = static_cast<CodeFor<Real>>(
      min(fma(absolute(coefficient), per_step, rounding), Real{0x1p8} * kLargestCode<Real>));
  return coefficient < 0 ? -steps : steps;
}

// Gives the codes of the coefficients in tile(), which become what the codes stand for, or else the
// codes themselves if `codes` is null. Codes of empty cells may be left unwritten.
template <class Team>
CUBELET_STAGE void quantise(Team& team, Shape shape, int step,
                            CodeFor<typename Team::Real>* codes) {
  using Real = typename Team::Real;
  using Code = CodeFor<Real>;
  using Layout = typename Team::Layout;
  Real* tile = team.tile();
  BlockNotes* notes = &team.notes();
  float* columns = notes->reals;
  const Real size = step_size<Real>(step);
  const Real per_step = 1 / size;
  team.rows(kCellRows, [&](int row) {
    if (!has_row(shape, row))
      return team.lanes(kEdge, [&](int x) { columns[row * kEdge + x] = 0; });
    team.lanes(kEdge, [&](int x) {
      int sum = 0;
      CUBELET_UNROLL
      for (int i = 0; i < kColumnValues; ++i)
        sum += rough_magnitude(tile[column_value_at<Layout>(row, x, i)], per_step);
      columns[row * kEdge + x] = static_cast<float>(sum);
    });
  });
  team.items(kBlockCells, [=](int cell) {
    const float sum = sum_of_cell(columns, cell);
    const float rounding = rounding_for(static_cast<float>(cell_count(shape, cell)), sum);
    notes->classes[cell] = sum > 0 ? 1 : 0;
    CUBELET_UNROLL
    for (int i = 0; i < kCellEdge; ++i) columns[cell * kCellEdge + i] = rounding;
  });
  team.rows(kCellRows, [&](int row) {
    if (is_empty_row(notes->classes, row)) {
      team.lanes(kEdge, [&](int x) {
        CUBELET_UNROLL
        for (int i = 0; i < kColumnValues; ++i) tile[column_value_at<Layout>(row, x, i)] = 0;
        ColumnSums().store(notes, row * kEdge + x);
      });
      return;
    }
    team.lanes(kEdge, [&](int x) {
      const Real rounding = columns[row * kEdge + x];
      ColumnSums sums;
      CUBELET_UNROLL
      for (int i = 0; i < kColumnValues; ++i) {
        Real& slot = tile[column_value_at<Layout>(row, x, i)];
        const Code code = code_of(slot, per_step, rounding);
        if (Team::kSolo || codes != nullptr) {
          codes[column_value_at<PlainLayout>(row, x, i)] = code;
          slot = static_cast<Real>(code) * size;
        } else {
          slot = bit_cast<Real>(code);
        }
        sums.add(static_cast<float>(code));
      }
      sums.store(notes, row * kEdge + x);
    });
  });
}

// For the codes of other modes. Returns a size that none of them passes.
template <class Team>
CUBELET_STAGE float sum_columns(Team& team, Shape shape,
                                const CodeFor<typename Team::Real>* codes) {
  BlockNotes* notes = &team.notes();
  int largest = 0;
  team.rows(kCellRows, [&](int row) {
    if (!has_row(shape, row))
      return team.lanes(kEdge, [&](int x) { ColumnSums().store(notes, row * kEdge + x); });
    team.lanes(kEdge, [&](int x) {
      ColumnSums sums;
      CUBELET_UNROLL
      for (int i = 0; i < kColumnValues; ++i) {
        sums.add(static_cast<float>(codes[column_value_at<PlainLayout>(row, x, i)]));
      }
      sums.store(notes, row * kEdge + x);
      largest = max(largest, bit_cast<int>(sums.sizes));
    });
  });
  return bit_cast<float>(team.most(largest));
}

CUBELET_HOST_DEVICE int class_for_mean(float mean) {
  constexpr float kDenseFrom = 2.15F;
  const int sparse = 1 + (mean >= 0.1F) + (mean >= 0.28F) + (mean >= 0.65F) + (mean >= 1.17F);
  const float octaves = rough_log2(max(mean / kDenseFrom, 1.0F));
  return mean < kDenseFrom ? sparse : kFirstDenseClass + static_cast<int>(2 * octaves);
}

struct CellClass {
  int kind;
  int cost;
};

// From the ColumnSums of a whole cell.
CUBELET_HOST_DEVICE CellClass class_of(float count, float sizes, int logs) {
  constexpr float kClassBits = 1.8F;
  const auto log_sum = static_cast<float>(logs);
  // The mean, held down where a few large codes would dominate it.
  const float mean = min(sizes / count, 2 * mean_from_logs(log_sum / count));
  // Class 1 has no escapes. Only where every magnitude is 0 or 1 do the two sums agree.
  const int least = sizes * kLogOne == log_sum ? 1 : 2;
  return {sizes == 0 ? 0 : max(class_for_mean(mean), least),
          sizes == 0 ? 0 : static_cast<int>((count * bits_per_code(mean) + kClassBits) * kBitCost)};
}

// Classes the cells by their ColumnSums, and returns what their codes will cost.
template <class Team>
CUBELET_STAGE Cost classify(Team& team, Shape shape) {
  const float* sums = team.notes().reals;
  const uint32_t* logs = team.notes().words;
  uint8_t* classes = team.notes().classes;
  int cost = 0;
  team.items(kBlockCells, [&](int cell) {
    const CellClass own =
        class_of(static_cast<float>(max(cell_count(shape, cell), 1)), sum_of_cell(sums, cell),
                 static_cast<int>(sum_of_cell(logs, cell)));
    classes[cell] = static_cast<uint8_t>(own.kind);
    cost += own.cost;
  });
  return team.sum(cost);
}

}  // namespace cubelet
