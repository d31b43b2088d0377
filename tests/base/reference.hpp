// The transforms as their textbook definitions, in float64, sharing nothing with the codec.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <numbers>

#include "base/fields.hpp"

namespace cubelet::test {

using Line = std::vector<double>;

// Convolution with the 9- and 7-tap analysis filters of Cohen, Daubechies and Feauveau, at a gain
// of sqrt(2), on a line that is mirrored about its end samples.
inline Line filter_bank(const Line& line) {
  constexpr double kLow[] = {0.852698679009403, 0.377402855612654, -0.110624404418423,
                             -0.023849465019380, 0.037828455506995};
  constexpr double kHigh[] = {0.788485616405664, -0.418092273222212, -0.040689417609558,
                              0.064538882628938, 0};
  const auto n = static_cast<int>(line.size());
  if (n < 2) return line;
  Line out;
  for (const int parity : {0, 1}) {
    for (int i = parity; i < n; i += 2) {
      double sum = 0;
      for (int k = -4; k <= 4; ++k) {
        const int j = std::abs(i + k) % (2 * n - 2);
        sum += (parity == 0 ? kLow : kHigh)[std::abs(k)] * line[std::min(j, 2 * n - 2 - j)];
      }
      out.push_back(sum);
    }
  }
  return out;
}

inline Line cosine_transform(const Line& line) {
  const auto n = static_cast<int>(line.size());
  Line out(n);
  for (int k = 0; k < n; ++k) {
    for (int i = 0; i < n; ++i) out[k] += line[i] * std::cos(std::numbers::pi * k * (i + 0.5) / n);
    out[k] *= std::sqrt((k == 0 ? 1.0 : 2.0) / n);
  }
  return out;
}

// Along each axis of a corner of one block.
inline void transform_corner(Line& block, Shape shape, Shape corner,
                             Line (*transform)(const Line&)) {
  const std::array<int, 3> pitch{shape.y * shape.x, shape.x, 1};
  for (int axis = 0; axis < 3; ++axis) {
    const int p = (axis + 1) % 3;
    const int q = (axis + 2) % 3;
    for (int across = 0; across < corner[p] * corner[q]; ++across) {
      const int first = across / corner[q] * pitch[p] + across % corner[q] * pitch[q];
      Line line(corner[axis]);
      for (int i = 0; i < corner[axis]; ++i) line[i] = block[first + i * pitch[axis]];
      line = transform(line);
      for (int i = 0; i < corner[axis]; ++i) block[first + i * pitch[axis]] = line[i];
    }
  }
}

inline Line reference_transform(Line block, Shape shape, bool wavelet) {
  Shape corner = shape;
  for (int level = 0; level < (wavelet ? 4 : 1); ++level) {
    transform_corner(block, shape, corner, wavelet ? filter_bank : cosine_transform);
    corner = {(corner.z + 1) / 2, (corner.y + 1) / 2, (corner.x + 1) / 2};
  }
  return block;
}

inline Volume random_volume(Type type, Shape shape) {
  Volume volume{type, shape};
  std::mt19937 random(shape.count());
  std::uniform_real_distribution<double> draw(-1, 1);
  for (int64_t i = 0; i < shape.count(); ++i) volume.set_bits(i, bits_from(type, draw(random)));
  return volume;
}

inline Volume run_stage(Device& device, Stage stage, const Volume& input) {
  const Placed from(device, input);
  Placed to(device, {input.type, input.shape});
  device.time_stage(stage, from.view(), to.view());
  return to.fetch();
}

inline Line numbers_of(const Volume& volume) {
  Line numbers(volume.shape.count());
  for (int64_t i = 0; i < volume.shape.count(); ++i)
    numbers[i] = to_double(volume.type, volume.bits(i));
  return numbers;
}

inline double relative_error(const Line& got, const Line& wanted) {
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    error += (got[i] - wanted[i]) * (got[i] - wanted[i]);
    size += wanted[i] * wanted[i];
  }
  return std::sqrt(error / size);
}

inline constexpr Shape kBlockShapes[] = {{32, 32, 32}, {31, 32, 32}, {32, 17, 5}, {1, 32, 2},
                                         {3, 1, 31},   {16, 16, 16}, {9, 10, 11}};

inline void expect_matches_reference(Device& device, Stage forward, Stage inverse) {
  for (const Type type : {Type::kF32, Type::kF64}) {
    const double tolerance = type == Type::kF32 ? 3e-6 : 1e-12;
    for (const Shape shape : kBlockShapes) {
      SCOPED_TRACE(testing::Message()
                   << size_of(type) << " bytes, " << shape.z << "x" << shape.y << "x" << shape.x);
      const Volume input = random_volume(type, shape);
      const Volume output = run_stage(device, forward, input);
      const Line wanted = reference_transform(numbers_of(input), shape, forward == Stage::kWavelet);
      EXPECT_LT(relative_error(numbers_of(output), wanted), tolerance);
      EXPECT_LT(relative_error(numbers_of(run_stage(device, inverse, output)), numbers_of(input)),
                tolerance);
    }
  }
}

}  // namespace cubelet::test
