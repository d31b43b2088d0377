// What the envelope and the side information say of a brick and its blocks.
#pragma once

#include "conformance/plain/reader.hpp"
#include "conformance/plain/transforms.hpp"
#include "conformance/plain/values.hpp"

namespace plain::v1 {

enum Mode { kConstant, kWavelet, kBasis, kInterpolate, kDifference };

struct Block {
  Point place{};  // among the blocks
  Point shape{};
  Mode mode = kConstant;
  uint64_t value = 0;
  std::array<std::array<int, 2>, 3> taps{};
  bool exact = false;
  bool masked = false;
  bool signs = false;
  int step = 0;
  int shift = 0;
  uint64_t missing = 0;
  int64_t level = 0;
  std::array<int, 512> classes{};
  uint64_t correction_count = 0;
  uint64_t exact_count = 0;
};

struct Body : Scale {
  Point shape{};
  bool has_unit = false;
  bool has_class_lists = false;
  std::vector<Block> blocks;
  std::array<std::vector<Reflection>, 6> slots;

  [[nodiscard]] int class_limit() const { return wide ? 134 : 70; }
};

// Fills in the blocks and the slots.
void read_side_information(Bytes bytes, Body& body);

}  // namespace plain::v1
