// A basis is the DCT, turned by a few reflections.
#pragma once

#include <vector>

#include "codec/v1/v1_block.hpp"

namespace cubelet::v1 {

// Mirrors rows `first` and later in the plane that has this normal.
struct Reflection {
  int first = 0;
  std::array<int, kEdge> normal{};
};

struct V1Rotation {
  int order = 0;  // 0 if no block uses it
  std::vector<Reflection> reflections;
};

// Row k is the k-th function of the basis. It is zero past its order.
template <class Real>
struct Synthesis {
  explicit Synthesis(const V1Rotation& rotation);

  alignas(64) Real rows[kEdge * kEdge] = {};
};

}  // namespace cubelet::v1
