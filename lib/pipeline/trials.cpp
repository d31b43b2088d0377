#include "pipeline/trials.hpp"

#include <algorithm>

#include "pipeline/range_bound.hpp"

namespace cubelet::pipeline {

Trials::Trials(Job& job, Source& source, const Settings& settings, uint64_t overhead_bytes)
    : job_(job), source_(source), overhead_bytes_(overhead_bytes) {
  settings_.fast = settings.fast;
  settings_.chunk = source.layout().chunk;
  settings_.fills.count = static_cast<int>(settings.fills.size());
  std::ranges::copy(settings.fills, settings_.fills.bits);
}

const Extremes& Trials::scan(double share_of_time) {
  job_.progress().begin_pass(share_of_time);
  extremes_ = source_.scan(settings_.fills);
  range_ = range_of(type(), extremes_);
  return extremes_;
}

Trial Trials::deliver(ErrorMode error_mode, double bound, const PutBrick& put) {
  job_.progress().begin_pass(1);
  job_.begin_delivery();
  return encode(source_.bricks(), error_mode, bound, put);
}

Trial Trials::encode(const BrickSet& bricks, ErrorMode error_mode, double bound,
                     const PutBrick& put) {
  settings_.error_mode = bound > 0 ? error_mode : ErrorMode::kLossless;
  settings_.bound = bound;
  Trial trial;
  trial.bound = bound;
  trial.size_bytes = overhead_bytes_;
  long double squares = 0;
  source_.encode(bricks, settings_, [&](const Box& box, EncodedBrick&& brick) {
    trial.size_bytes += brick.bytes.size();
    trial.worst_error = std::max(trial.worst_error, brick.worst_error);
    squares += brick.relative_squared_error;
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
  if (squares > 0) {
    const long double present =
        value_count / source_.bricks().value_count() * extremes_.present_count;
    trial.psnr =
        static_cast<double>(20 * std::log10(range_ / bound) - 10 * std::log10(squares / present));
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
