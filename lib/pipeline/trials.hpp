// Encodings of one volume at one bound after another, and what each came to.
#pragma once

#include <cmath>

#include "pipeline/level_bounds.hpp"
#include "pipeline/value_source.hpp"

namespace cubelet::pipeline {

// One encoding of some bricks.
struct Trial {
  double bound = 0;
  Speed speed = Speed::kDefault;
  uint64_t size_bytes = 0;
  double worst_error = 0;
  double psnr = HUGE_VAL;
  double ratio = 0;
  bool is_exact = true;
  int ordinal = 0;  // from 1, among the encodings of the volume
  // Empty unless it holds them all.
  std::vector<std::pair<Box, Bytes>> kept;
};

// For a bound that needs no search.
inline ErrorMode hard_error_mode(BoundKind kind) {
  return kind == BoundKind::kPointwise ? ErrorMode::kPointwise : ErrorMode::kAbsolute;
}

// But for the bound and its kind.
EncodeSettings settings_for(const Decision& decision, const Layout& layout);

class Trials {
 public:
  using PutBrick = std::function<void(const Box& brick, Bytes&& bytes)>;

  // `decision` must outlive this. `overhead_bytes` count toward each trial's size.
  Trials(Source& source, const Decision& decision, uint64_t overhead_bytes);

  // Hands every brick to `put`.
  Trial deliver(ErrorMode error_mode, double bound, const PutBrick& put);
  // Under ErrorMode::kAverage. Keeps the bricks if they are the whole volume's, and fit.
  Trial attempt(const BrickSet& bricks, double bound);

  // Whether its bricks lie where they are to be delivered.
  [[nodiscard]] bool is_placed(const Trial& trial) const {
    return job_.places_trials() && trial.ordinal == count_ && count_ > 0;
  }

  void set_speed(Speed speed) { settings_.speed = speed; }

  [[nodiscard]] Job& job() const { return job_; }
  [[nodiscard]] const BrickSet& bricks() const { return source_.bricks(); }
  [[nodiscard]] bool is_stopped() const { return source_.is_stopped(); }
  [[nodiscard]] Type type() const { return source_.layout().type; }
  [[nodiscard]] LevelBounds* levels() { return levels_.has_planes() ? &levels_ : nullptr; }
  [[nodiscard]] long double range() const { return range_; }
  [[nodiscard]] double range_log2() const { return static_cast<double>(std::log2(range_)); }

 private:
  Trial encode(const BrickSet& bricks, ErrorMode error_mode, double bound, const PutBrick& put);

  Job& job_;
  Source& source_;
  uint64_t overhead_bytes_;
  EncodeSettings settings_;
  LevelBounds levels_;
  uint64_t present_count_;
  long double range_ = 0;
  int count_ = 0;
};

}  // namespace cubelet::pipeline
