// A probe's values as numbers, with what every rule asks of them.
#pragma once

#include <cfloat>
#include <cmath>

#include "guards/missing_set.hpp"
#include "guards/probe.hpp"

namespace cubelet {

struct Interval {
  double lowest = HUGE_VAL;
  double highest = -HUGE_VAL;

  static Interval of(Type type, ValueRange range);

  [[nodiscard]] bool empty() const { return lowest > highest; }
  [[nodiscard]] double span() const { return empty() ? 0 : std::min(highest - lowest, DBL_MAX); }
  [[nodiscard]] double magnitude() const { return empty() ? 0 : std::max(-lowest, highest); }
  [[nodiscard]] bool holds(double number) const { return number >= lowest && number <= highest; }
  [[nodiscard]] bool holds(const Interval& other) const {
    return other.lowest >= lowest && other.highest <= highest;
  }
  // By so many of its spans at each end.
  [[nodiscard]] Interval widened(double spans) const {
    return {lowest - spans * span(), highest + spans * span()};
  }
  // NaN changes nothing.
  void add(double number) { add({number, number}); }
  void add(const Interval& other) {
    lowest = other.lowest < lowest ? other.lowest : lowest;
    highest = other.highest > highest ? other.highest : highest;
  }
};

struct ProbeNumbers {
  ProbeNumbers() = default;
  ProbeNumbers(Probe taken, const MissingValues& missing);

  // Makes more of its values missing.
  void leave_out(const MissingValues& missing);

  // Calls visit(axis, before, after) for each two neighbours along an axis, either of which may be
  // NaN, until that returns false.
  template <class Visit>
  void for_each_step(const Visit& visit) const {
    const size_t length = probe.places.run_length();
    auto pair = probe.places.neighbours().begin();
    for (size_t run = 0; run < runs.size(); ++run) {
      const double* own = &values[run * length];
      for (size_t i = 1; i < length; ++i) {
        if (!visit(probe.places.run_axis(), own[i - 1], own[i])) return;
      }
      for (; pair != probe.places.neighbours().end() && pair->after == run; ++pair) {
        for (size_t i = 0; i < length; ++i) {
          if (!visit(pair->axis, values[pair->before * length + i], own[i])) return;
        }
      }
    }
  }

  Probe probe;
  std::vector<double> values;  // NaN for one that is missing, or was not seen. There is no -0.
  std::vector<Interval> runs;  // the range of each
  std::vector<double> fills;   // the finite ones that were left out
  Interval range;
  size_t present_count = 0;
  size_t negative_count = 0;
  size_t positive_count = 0;
  bool whole = false;  // all are whole numbers, in a type that holds their neighbours too
};

}  // namespace cubelet
