// Finds where a rising, slightly noisy function that is costly to evaluate crosses 0.
#pragma once

#include <optional>

namespace cubelet::pipeline {

class RootSearch {
 public:
  // `slope` is a guess. The search stays between `lowest` and `highest`.
  RootSearch(double start, double slope, double lowest, double highest);

  // Where to evaluate next; none when the root lies past a limit or in a jump.
  [[nodiscard]] std::optional<double> next() const { return next_; }
  // Takes the value at next(), which may be infinite.
  void tell(double value);
  // A fresh search, for a function like this one, that starts from what this one has learned.
  [[nodiscard]] RootSearch restarted() const;

 private:
  struct Point {
    double x;
    double value;
  };

  double slope_;
  double lowest_;
  double highest_;
  std::optional<double> next_;
  std::optional<Point> last_;
  std::optional<double> below_;  // the root lies between these two
  std::optional<double> above_;
  double reach_;
};

}  // namespace cubelet::pipeline
