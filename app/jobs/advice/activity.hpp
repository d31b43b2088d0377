// How busy an array is: a cheap stand-in for what it costs to store, under any bound.
#pragma once

#include <map>

#include "app/jobs/advice/noise.hpp"

namespace cubelet::app {

// Keeps the sizes of second differences, along one axis, from rows that are spread over each part.
class Activity {
 public:
  // One row in `row_step` is looked at. No difference is taken across a multiple of `run`.
  Activity(size_t axis, uint64_t row_step, uint64_t run = UINT64_MAX)
      : axis_(axis), row_step_(row_step), run_(run) {}

  void add(const Dims& count, const std::byte* dense, size_t value_size, const ValueOf& value_of);
  // For values that were never written.
  void add_blank(uint64_t count) { value_count_ += static_cast<double>(count); }

  // Roughly in bits for each value, and more than 0. Only the ratio of two means anything.
  // Nothing if no row was long enough.
  [[nodiscard]] std::optional<double> cost(Real bound) const;

 private:
  size_t axis_;
  uint64_t row_step_;
  uint64_t run_;
  double value_count_ = 0;
  bool has_rows_ = false;
  std::map<int, double> counts_;  // of the values, by the exponent of their difference
};

}  // namespace cubelet::app
