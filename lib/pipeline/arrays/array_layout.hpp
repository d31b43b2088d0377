// How an array in memory, of rank 1 to 4, maps to the codec's axes and bricks.
#pragma once

#include "base/fold.hpp"
#include "guards/profile.hpp"
#include "pipeline/layout.hpp"

namespace cubelet::pipeline {

struct ArrayLayout {
  Dims shape;
  // The array's axis for each of frames, z, y and x, counted as if lengths of 1 in front made its
  // rank 4.
  std::array<uint8_t, kRank> axes = {0, 1, 2, 3};
  Layout bricks{};
  MissingValues missing{};  // beside NaN and the infinities; for whoever averages the values

  // Throws Error (kInvalidArgument). The chunk joins no axes. Without one, the array is empty.
  static ArrayLayout of(Type type, const Dims& shape, const std::optional<BrickChunk>& chunk);

  [[nodiscard]] Fold fold() const { return {{bricks.type}, shape, axes, bricks.brick}; }

  // What is given for each of the array's axes, in the codec's order.
  template <class T>
  [[nodiscard]] std::array<T, kRank> in_codec_order(const std::vector<T>& each, T absent) const {
    const size_t added = kRank - each.size();
    std::array<T, kRank> ordered{};
    for (int role = 0; role < kRank; ++role) {
      ordered[role] = axes[role] < added ? absent : each[axes[role] - added];
    }
    return ordered;
  }
};

// A caller's values, by the codec's axes.
struct CallersValues {
  // Throws Error (kInvalidArgument) unless `array` has the layout's type and shape.
  CallersValues(const ArrayView& array, const ArrayLayout& layout);

  // As a DenseBox, if they lie so: any part of an array in C order does, whichever axis but the
  // last has the frames.
  [[nodiscard]] std::optional<DenseBox> as_dense() const;
  // For values in host memory.
  void copy_from(const DenseBox& part) const;

  Type type;
  Index count;
  StridedArray strided;
};

// By the array's own axes. Throws Error (kInvalidArgument) unless they are aligned, and within
// reach.
Strided checked_values(const ArrayView& array);
// The same, for any rank.
Strided checked_strides(const ArrayView& array);
// Throws Error (kInvalidArgument) if two values may share an address.
void require_distinct(const Strided& values, const Dims& count, Type type);

StridedArray dense_strides(std::byte* data, Type type, const Index& count);

}  // namespace cubelet::pipeline
