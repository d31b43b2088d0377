// The bounds that a file's volumes could take, and what each would give.
#pragma once

#include "app/jobs/advice/plane_trip.hpp"
#include "app/jobs/compress_file.hpp"

namespace cubelet::app {

// Bounds, ranges and noise are in physical units, as --abs is.
struct Rung {
  double bound = 0;        // 0 for lossless
  double error_limit = 0;  // in stored units
  double ratio = 0;
  double psnr = 0;
  std::vector<std::string> tightened{};  // as in a Guarantee
};

struct Advice {
  DatasetOutcome dataset;  // with a note if it stays exact
  double range = 0;
  BoundKind kind = BoundKind::kAbs;     // of the ladder: pointwise for values that span decades
  std::optional<double> noise{};        // its standard deviation
  std::optional<double> noise_bound{};  // a round bound that is no larger
  std::vector<Rung> ladder{};           // the loosest first; never empty
  size_t suggested = 0;
  std::string reason{};  // for that rung
  bool sampled = false;
  std::optional<PlaneTrip> plane{};  // under the suggested bound, in physical units

  [[nodiscard]] Bound bound_of(double value) const {
    return value > 0 ? Bound{kind, value} : Bound{};
  }
  [[nodiscard]] Bound suggestion() const { return bound_of(ladder[suggested].bound); }
};

struct FileAdvice {
  std::vector<Advice> volumes;
  FileOutcome rest;  // the devices, and the datasets that are passed over
};

// The options' bound does not count. With a `plane_edge`, the largest volume that may change gets a
// plane of at most that many values a side.
FileAdvice advise_file(const Container& input, CompressOptions options, uint64_t plane_edge,
                       const Codec& codec, const Observer& observer);

// To one significant digit, toward zero.
double round_bound(double value);

}  // namespace cubelet::app
