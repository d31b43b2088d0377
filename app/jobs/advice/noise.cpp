#include "app/jobs/advice/noise.hpp"

#include <cmath>

namespace cubelet::app {
namespace {

constexpr uint64_t kPlaces = 8192;
constexpr size_t kLeastDifferences = 100;
constexpr double kMedianOfNormal = 0.6745;  // of the magnitude, in standard deviations
constexpr uint64_t kLoneOrder = 6;
constexpr uint64_t kJointOrder = 4;

struct Tap {
  uint64_t offset_bytes;
  Real weight;
};

// The product of a difference of each order along its axis.
std::vector<Tap> taps_of(const Dims& orders, const Dims& pitch_bytes) {
  std::vector<Tap> taps{{0, 1}};
  for (size_t axis = 0; axis < orders.size(); ++axis) {
    std::vector<Tap> wider;
    Real weight = 1;
    for (uint64_t k = 0; k <= orders[axis]; ++k) {
      for (const Tap& tap : taps) {
        wider.push_back({tap.offset_bytes + k * pitch_bytes[axis], tap.weight * weight});
      }
      weight *= -Real(orders[axis] - k) / (k + 1);
    }
    taps = std::move(wider);
  }
  return taps;
}

std::optional<double> deviation_by(const Dims& orders, const Sample& sample, size_t value_size,
                                   const ValueOf& value_of) {
  const Dims& shape = sample.shape();
  const Dims& run = sample.places().run;
  const std::vector<Tap> taps =
      taps_of(orders, Strided::dense(nullptr, shape, value_size).pitch_bytes);
  Real gain = 0;
  for (const Tap& tap : taps) gain += tap.weight * tap.weight;

  std::vector<Real> sizes;
  for (const uint64_t place : spread_numbers(std::min(kPlaces, product(shape)), product(shape))) {
    bool inside_run = true;
    uint64_t rest = place;
    for (size_t i = shape.size(); i-- > 0; rest /= shape[i]) {
      inside_run = inside_run && rest % shape[i] % run[i] + orders[i] < run[i];
    }
    if (!inside_run) continue;
    const std::byte* corner = &sample.bytes()[place * value_size];
    const Real first = value_of(corner);
    Real sum = 0;
    bool varies = false;
    for (const Tap& tap : taps) {
      const Real change = value_of(corner + tap.offset_bytes) - first;
      sum += tap.weight * change;
      varies = varies || change != 0;
    }
    if (varies && !std::isnan(sum)) sizes.push_back(std::abs(sum));
  }
  if (sizes.size() < kLeastDifferences) return std::nullopt;
  const auto middle = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, middle);
  return static_cast<double>(*middle / std::sqrt(gain) / kMedianOfNormal);
}

}  // namespace

// What is left of the signal can only add to an estimate, so the least is the best.
std::optional<double> estimate_noise(const Sample& sample, Element element,
                                     const ValueOf& value_of) {
  const Dims& run = sample.places().run;
  std::vector<Dims> ways;
  Dims joint = filled_like(run, 0);
  for (size_t axis = run.size(); axis-- > 0 && ways.size() < 3;) {
    if (run[axis] <= kLoneOrder) continue;
    ways.push_back(filled_like(run, 0));
    ways.back()[axis] = kLoneOrder;
    joint[axis] = kJointOrder;
  }
  if (ways.size() > 1) ways.push_back(joint);
  std::optional<double> least;
  for (const Dims& orders : ways) {
    const auto found = deviation_by(orders, sample, element.size(), value_of);
    if (found && (!least || *found < *least)) least = found;
  }
  return least;
}

}  // namespace cubelet::app
