#include "pipeline/trials.hpp"

#include <algorithm>
#include <utility>

#include "pipeline/range_bound.hpp"

namespace cubelet::pipeline {

Trials::Trials(Job& job, Source& source, const Settings& settings, uint64_t overhead_bytes)
    : job_(job), source_(source), overhead_bytes_(overhead_bytes), request_(settings) {
  settings_.fast = settings.fast;
  settings_.chunk = source.layout().chunk;
  settings_.fills = fills_of(settings, type());
  settings_.keep_zeros = settings.keep_zeros;
  settings_.keep_extremes = settings.keep_extremes;
}

const Extremes& Trials::scan(double share_of_time) {
  job_.progress().begin_pass(share_of_time);
  extremes_ = source_.scan(&settings_.fills);
  range_ = span_of(type(), range_of(extremes_));
  review();
  return extremes_;
}

void Trials::preview() {
  const uint64_t size_bytes = source_.layout().bytes(source_.layout().whole.size());
  const bool few = size_bytes <= job_.context().memory_bytes() / 64;
  if (!request_.review || !(request_.review_first || few)) return;
  job_.progress().begin_pass(0.2);
  source_.scan(nullptr);
  review();
}

void Trials::review() {
  if (std::exchange(reviewed_, true) || !request_.review) return;
  const Review found = request_.review();
  slack_ = found.slack;
  if (!found.levels.empty()) levels_.emplace(type(), found.levels, request_.level_of, range_);
}

double Trials::bound_for_fraction(double fraction) {
  return levels_ ? levels_->set_fraction(fraction, slack_)
                 : relative_bound(type(), range_of(extremes_), fraction, slack_);
}

Trial Trials::deliver(ErrorMode error_mode, double bound, const PutBrick& put) {
  job_.progress().begin_pass(1);
  job_.begin_delivery();
  return encode(source_.bricks(), error_mode, bound, put);
}

Trial Trials::encode(const BrickSet& bricks, ErrorMode error_mode, double bound,
                     const PutBrick& put) {
  const bool psnr_by_level = levels_ && error_mode == ErrorMode::kAverage;
  settings_.bound = psnr_by_level ? levels_->set_scaled(bound) : bound;
  settings_.error_mode = settings_.bound > 0 ? error_mode : ErrorMode::kLossless;
  Source::PlanesOf by_level;
  if (levels_ && settings_.bound > 0) by_level = std::bind_front(&LevelBounds::planes_of, levels());
  Trial trial;
  trial.bound = bound;
  trial.fast = settings_.fast;
  trial.size_bytes = overhead_bytes_;
  long double squares = 0;
  source_.encode(bricks, settings_, by_level, [&](const Box& box, EncodedBrick&& brick) {
    trial.size_bytes += brick.bytes.size();
    trial.worst_error = std::max(trial.worst_error, brick.worst_error);
    squares += brick.relative_squared_error;
    if (psnr_by_level) levels_->add_errors(box, brick.relative_squared_error);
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
    trial.psnr = levels_->least_psnr();
  } else if (squares > 0) {
    const long double present =
        value_count / source_.bricks().value_count() * extremes_.present_count;
    trial.psnr = psnr_of(range_, bound, squares / present);
  }
  return trial;
}

Trial Trials::attempt(const BrickSet& bricks, double bound) {
  const bool whole = bricks.brick_count() == source_.bricks().brick_count();
  const uint64_t room = whole ? job_.context().memory_bytes() / 16 : 0;
  std::vector<std::pair<Box, Bytes>> kept;
  uint64_t size_bytes = 0;
  job_.progress().begin_pass(whole ? 0.35 : 0.02);
  Trial trial = encode(bricks, ErrorMode::kAverage, bound, [&](const Box& box, Bytes&& bytes) {
    size_bytes += bytes.capacity();
    kept.emplace_back(box, std::move(bytes));
    if (size_bytes > room) kept.clear();
  });
  trial.kept = std::move(kept);
  return trial;
}

}  // namespace cubelet::pipeline
