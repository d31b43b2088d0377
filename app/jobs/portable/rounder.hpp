// Rounds values to multiples of a power of two, whose low bits are zeros that gzip takes out.
#pragma once

#include "api/cubelet.hpp"

namespace cubelet::app {

// Of the values that are not missing.
struct RoundingTally {
  uint64_t count = 0;
  Real total = 0;
  Real error_sum = 0;  // with their signs
  Real error_squares = 0;
  Real worst_error = 0;

  void add(const RoundingTally& other);
};

// Keeps all that the decision does: exact values, the range, and the bounds of levels. Values keep
// their order, and none changes its sign.
class Rounder {
 public:
  // The report's decision has a hard bound, of which this uses `share`. It must outlive this.
  Rounder(const EncodeReport& report, Element element, double share);

  // `values` are the part's, dense and in native byte order. Safe from many threads.
  RoundingTally round(const Slab& part, std::span<std::byte> values) const;

 private:
  template <class S>
  class Loop;

  const Decision& decision_;
  std::optional<ValueRange> range_;
  Element element_;
  double share_;
  std::vector<std::pair<size_t, const std::vector<Level>*>> levels_;  // by axis
};

}  // namespace cubelet::app
