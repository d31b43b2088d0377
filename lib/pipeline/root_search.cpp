#include "pipeline/root_search.hpp"

#include <algorithm>
#include <cmath>

namespace cubelet::pipeline {
namespace {

constexpr double kFirstReach = 4;
constexpr double kNarrowest = 1e-4;

}  // namespace

RootSearch::RootSearch(double start, double slope, double lowest, double highest)
    : slope_(slope),
      lowest_(lowest),
      highest_(highest),
      next_(std::clamp(start, lowest, highest)),
      reach_(kFirstReach) {}

RootSearch RootSearch::restarted() const {
  return {next_ ? *next_ : last_->x, slope_, lowest_, highest_};
}

void RootSearch::tell(double value) {
  const double x = *next_;
  const bool slow = last_ && !(std::abs(value) < 0.5 * std::abs(last_->value));
  if (last_ && std::isfinite(value) && std::isfinite(last_->value)) {
    // Noise between close points must not throw the slope far off.
    slope_ = std::clamp((value - last_->value) / (x - last_->x), slope_ / 4, slope_ * 4);
  }
  last_ = {x, value};
  (value < 0 ? below_ : above_) = x;

  double guess = x - std::clamp(value / slope_, -reach_, reach_);
  reach_ *= 2;
  if (below_ && above_) {
    if (slow || !(guess > *below_ && guess < *above_)) guess = (*below_ + *above_) / 2;
    next_ = *above_ - *below_ > kNarrowest ? std::optional(guess) : std::nullopt;
  } else {
    guess = std::clamp(guess, lowest_, highest_);
    next_ = guess != x ? std::optional(guess) : std::nullopt;
  }
}

}  // namespace cubelet::pipeline
