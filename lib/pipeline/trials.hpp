// Encodings of one volume at one bound after another, and what each came to.
#pragma once

#include <cmath>

#include "pipeline/level_bounds.hpp"
#include "pipeline/value_source.hpp"

namespace cubelet::pipeline {

// One encoding of some bricks.
struct Trial {
  double bound = 0;
  bool fast = false;
  uint64_t size_bytes = 0;
  double worst_error = 0;
  double psnr = HUGE_VAL;
  double ratio = 0;
  // Empty unless it holds them all.
  std::vector<std::pair<Box, Bytes>> kept;
};

class Trials {
 public:
  // `overhead_bytes` count toward each trial's size. The settings must outlive this.
  Trials(Job& job, Source& source, const Settings& settings, uint64_t overhead_bytes);

  // Finds the extremes, which a trial needs for its PSNR, and then takes the caller's review.
  const Extremes& scan(double share_of_time);
  // Reads the values for that review alone, if it cannot wait or they are few.
  void preview();
  // Has the review taken, unless that is done.
  void review();
  // The widest bound that this fraction gives. After `scan`.
  double bound_for_fraction(double fraction);

  // Hands every brick to `put`.
  Trial deliver(ErrorMode error_mode, double bound, const PutBrick& put);
  // Under ErrorMode::kAverage. Keeps the bricks if they are the whole volume's, and fit.
  Trial attempt(const BrickSet& bricks, double bound);

  void set_fast(bool fast) { settings_.fast = fast; }

  [[nodiscard]] Job& job() const { return job_; }
  [[nodiscard]] const BrickSet& bricks() const { return source_.bricks(); }
  [[nodiscard]] Type type() const { return source_.layout().type; }
  [[nodiscard]] double slack() const { return slack_; }
  [[nodiscard]] LevelBounds* levels() { return levels_ ? &*levels_ : nullptr; }
  [[nodiscard]] long double range() const { return range_; }
  [[nodiscard]] double range_log2() const { return static_cast<double>(std::log2(range_)); }

 private:
  Trial encode(const BrickSet& bricks, ErrorMode error_mode, double bound, const PutBrick& put);

  Job& job_;
  Source& source_;
  uint64_t overhead_bytes_;
  const Settings& request_;
  EncodeSettings settings_;
  bool reviewed_ = false;
  double slack_ = 0;
  std::optional<LevelBounds> levels_;
  Extremes extremes_;
  long double range_ = 0;
};

}  // namespace cubelet::pipeline
