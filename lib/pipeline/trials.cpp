#include "pipeline/trials.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "guards/range_bound.hpp"

namespace cubelet::pipeline {
namespace {

// Devices add a brick's squares in different orders. If the last bits of the sum steered a search,
// each would end on a bound of its own, and so on other bytes. This moves a PSNR by under 0.0001
// dB.
double without_last_bits(double sum) {
  constexpr int kKeptBits = 16;
  int exponent = 0;
  const double fraction = std::frexp(sum, &exponent);
  return std::ldexp(std::round(std::ldexp(fraction, kKeptBits)), exponent - kKeptBits);
}

}  // namespace

EncodeSettings settings_for(const Decision& decision, const Layout& layout) {
  const bool is_lossy = decision.bound.kind != BoundKind::kLossless;
  return {.speed = decision.speed,
          .fills = fills_of(decision.exact_values(layout.type), layout.type),
          .chunk = layout.chunk,
          .keep_zeros = decision.keep_zeros,
          .keep_extremes = is_lossy && decision.keep_extremes,
          .fixed_lattice = is_lossy && decision.order.has_value(),
          .lean = decision.lean};
}

Trials::Trials(Source& source, const Decision& decision, uint64_t overhead_bytes)
    : job_(source.job()),
      source_(source),
      overhead_bytes_(overhead_bytes),
      settings_(settings_for(decision, source.layout())),
      levels_(decision, source.array().fold),
      present_count_(decision.present_count),
      range_(span_of(type(), decision.range)) {}

Trial Trials::deliver(ErrorMode error_mode, double bound, const PutBrick& put) {
  job_.progress().begin_pass(1);
  job_.begin_delivery();
  return encode(source_.bricks(), error_mode, bound, put);
}

Trial Trials::encode(const BrickSet& bricks, ErrorMode error_mode, double bound,
                     const PutBrick& put) {
  const bool psnr_by_level = levels_.has_planes() && error_mode == ErrorMode::kAverage;
  settings_.bound = psnr_by_level ? levels_.set_scaled(bound) : levels_.within_ceiling(bound);
  settings_.error_mode = settings_.bound > 0 ? error_mode : ErrorMode::kLossless;
  Source::PlanesOf by_level;
  if (levels_.has_planes() && settings_.bound > 0)
    by_level = std::bind_front(&LevelBounds::planes_of, levels());
  Trial trial;
  trial.ordinal = ++count_;
  trial.bound = bound;
  trial.speed = settings_.speed;
  trial.size_bytes = overhead_bytes_;
  long double squares = 0;
  source_.encode(bricks, settings_, by_level, [&](const Box& box, EncodedBrick&& brick) {
    trial.size_bytes += brick.bytes.size();
    trial.worst_error = std::max(trial.worst_error, brick.worst_error);
    trial.is_exact = trial.is_exact && brick.is_exact;
    const double of_brick = without_last_bits(brick.relative_squared_error);
    squares += of_brick;
    if (psnr_by_level) levels_.add_errors(box, of_brick);
    put(box, std::move(brick.bytes));
  });
  trial.size_bytes += job_.placed_bytes();
  // The coders round each difference to the nearest double, and a limit must not fall short.
  if (trial.worst_error > (is_float(type()) ? 0 : 0x1p52)) {
    trial.worst_error = std::nextafter(trial.worst_error, HUGE_VAL);
  }
  const long double value_count = bricks.value_count();
  if (value_count > 0) {
    trial.ratio = static_cast<double>(value_count * size_of(type()) / trial.size_bytes);
  }
  if (psnr_by_level) {
    trial.psnr = levels_.least_psnr();
  } else if (squares > 0) {
    const long double present = value_count / source_.bricks().value_count() * present_count_;
    trial.psnr = psnr_of(range_, bound, squares / present);
  }
  return trial;
}

Trial Trials::attempt(const BrickSet& bricks, double bound) {
  const bool whole = bricks.brick_count() == source_.bricks().brick_count();
  const uint64_t room = whole && !job_.places_trials() ? job_.context().memory_bytes() / 16 : 0;
  std::vector<std::pair<Box, Bytes>> kept;
  uint64_t size_bytes = 0;
  job_.progress().begin_pass(whole ? 0.35 : 0.02);
  if (job_.places_trials()) job_.begin_delivery();
  Trial trial = encode(bricks, ErrorMode::kAverage, bound, [&](const Box& box, Bytes&& bytes) {
    size_bytes += bytes.capacity();
    kept.emplace_back(box, std::move(bytes));
    if (size_bytes >= room) kept.clear();
  });
  trial.kept = std::move(kept);
  return trial;
}

}  // namespace cubelet::pipeline
