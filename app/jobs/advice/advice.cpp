#include "app/jobs/advice/advice.hpp"

#include <cfloat>
#include <cmath>
#include <set>

#include "app/jobs/advice/forecaster.hpp"
#include "app/jobs/advice/noise.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::app {
namespace {

// All as fractions of the range.
constexpr std::array kRungs = {1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5, 1e-6};
constexpr double kLoosest = 1e-2;
// Less than this is taken for rounding, or for what is left of a smooth signal.
constexpr double kLeastNoise = 1e-5;
constexpr double kWithoutNoise = 1e-4;
// As fractions of each value.
constexpr std::array kPointwiseRungs = {1e-1, 1e-2, 1e-3, 1e-4, 1e-5};
constexpr double kPointwiseAim = 1e-3;

// True if many values are so small beside the largest that any useful absolute bound swamps them.
// Values of both signs pass through 0 anyway, so more of them must be small.
bool spans_decades(const ProbeNumbers& numbers) {
  constexpr double kLeastSpread = 1e3;
  constexpr size_t kUnusualShare = 20;
  std::vector<double> sizes;
  for (const double value : numbers.values) {
    if (std::abs(value) > 0) sizes.push_back(std::abs(value));
  }
  if (sizes.empty() || numbers.whole) return false;
  std::ranges::sort(sizes);
  const bool has_one_sign =
      kUnusualShare * std::min(numbers.negative_count, numbers.positive_count) <= sizes.size();
  return sizes[sizes.size() * 999 / 1000] >=
         kLeastSpread * sizes[sizes.size() / (has_one_sign ? 10 : 3)];
}

class Adviser {
 public:
  Adviser(Forecaster& trial, FileOutcome& work, const Observer& observer)
      : trial_(trial),
        entry_(*trial.plan().entry),
        unit_(trial.plan().request.declared.packing.value_or(Packing{}).scale),
        work_(work),
        observer_(observer),
        advice_{DatasetOutcome(entry_)} {}

  Advice run(uint64_t plane_edge) {
    advice_.dataset.note = trial_.plan().note;
    advice_.range = static_cast<double>(std::min<Real>(trial_.span() * unit_, DBL_MAX));
    advice_.sampled = trial_.sample().shape() != entry_.shape;
    const bool may_change = !trial_.plan().stays_exact();
    if (may_change) {
      const bool has_offset =
          trial_.plan().request.declared.packing.value_or(Packing{}).offset != 0;
      if (!has_offset && spans_decades(trial_.numbers())) advice_.kind = BoundKind::kPointwise;
      if (!is_pointwise()) find_noise();
      climb();
    }
    const bool is_integer = entry_.element->kind() != 'f';
    if (advice_.ladder.empty() || (is_integer && advice_.ladder.back().bound > aim())) {
      advice_.ladder.push_back(rung_at(0));
    }
    suggest(may_change);
    if (plane_edge > 0) add_plane(plane_edge);
    return std::move(advice_);
  }

 private:
  [[nodiscard]] bool is_pointwise() const { return advice_.kind == BoundKind::kPointwise; }

  // Integers change by whole steps. 0 if the bound allows none.
  [[nodiscard]] double usable(double bound) const {
    bound = round_bound(bound);
    if (entry_.element->kind() == 'f') return bound;
    if (unit_ == 1) return std::floor(bound);
    return bound > unit_ ? bound : 0;
  }

  void find_noise() {
    const auto noise =
        estimate_noise(trial_.sample(), *entry_.element,
                       [&](const std::byte* value) { return trial_.value_of(value); });
    if (!noise || !std::isfinite(*noise)) return;
    advice_.noise = static_cast<double>(*noise * unit_);
    advice_.noise_bound = usable(*advice_.noise);
  }

  // One bright peak can set the range of counts, whose noise is real all the same.
  [[nodiscard]] bool is_noisy() const {
    return advice_.noise >= kLeastNoise * advice_.range ||
           (entry_.element->kind() != 'f' && advice_.noise >= unit_);
  }

  [[nodiscard]] double aim() const {
    if (is_pointwise()) return kPointwiseAim;
    return usable(is_noisy() ? std::min(*advice_.noise, kLoosest * advice_.range)
                             : kWithoutNoise * advice_.range);
  }

  void climb() {
    std::set<double, std::greater<>> bounds{aim()};
    if (is_noisy()) bounds.insert(*advice_.noise_bound);
    for (const double fraction : kRungs) bounds.insert(usable(fraction * advice_.range));
    bounds.erase(0);
    if (is_pointwise()) bounds = {kPointwiseRungs.begin(), kPointwiseRungs.end()};
    for (const double bound : bounds) {
      Rung rung = rung_at(bound);
      if (std::isinf(rung.psnr)) break;  // nothing changes from here down
      advice_.ladder.push_back(std::move(rung));
    }
  }

  Rung rung_at(double bound) {
    Forecast forecast = trial_.forecast(advice_.bound_of(bound), /*with_rmse=*/bound > 0);
    work_.add_device(forecast.device);
    for (const std::string& text : forecast.warnings) {
      if (advice_.ladder.empty()) observer_.warn(entry_.label() + ": " + text);
    }
    const double rmse = forecast.rmse.value_or(0);
    return {bound, forecast.guarantee.error_limit,
            static_cast<double>(entry_.size_bytes()) / static_cast<double>(forecast.brick_bytes),
            rmse > 0 ? static_cast<double>(20 * std::log10(trial_.span() / rmse)) : HUGE_VAL,
            std::move(forecast.guarantee.tightened)};
  }

  void suggest(bool may_change) {
    const auto suits = [&](const Rung& rung) { return rung.bound <= aim(); };
    if (std::ranges::none_of(advice_.ladder, suits)) advice_.ladder.push_back(rung_at(0));
    advice_.suggested = std::ranges::find_if(advice_.ladder, suits) - advice_.ladder.begin();
    const double bound = advice_.ladder[advice_.suggested].bound;
    if (!may_change) {
      advice_.reason = "it stays exact";
    } else if (bound < aim()) {
      advice_.reason = "such a bound would change nothing";
    } else if (is_pointwise()) {
      advice_.reason = "its values span decades";
    } else if (is_noisy()) {
      advice_.reason = "below the noise";
    } else {
      advice_.reason =
          bound > 0 ? "a cautious choice, with no noise to go by" : "no noise to go by";
    }
  }

  void add_plane(uint64_t edge) {
    advice_.plane = trial_.trip_of_plane(advice_.suggestion(), edge);
    for (Real& value : advice_.plane->before) value *= unit_;
    for (Real& value : advice_.plane->after) value *= unit_;
  }

  Forecaster& trial_;
  const Entry& entry_;
  Real unit_;
  FileOutcome& work_;
  const Observer& observer_;
  Advice advice_;
};

}  // namespace

// By way of its digits, so that the result is the very number that they are read as.
double round_bound(double value) {
  if (!(value >= DBL_MIN)) return 0;
  const std::string digits = fmt::format("{:.12e}", value);
  return std::strtod((digits[0] + digits.substr(digits.find('e'))).c_str(), nullptr);
}

FileAdvice advise_file(const Container& input, CompressOptions options, uint64_t plane_edge,
                       const Codec& codec, const Observer& observer) {
  options.bound = Bound{BoundKind::kAbs, 1};
  const std::vector<Plan> plans = plan_file(input, options, observer);
  FileAdvice result{{}, outcome_before(input, options, plans)};
  const auto rank_for_plane = [](const Plan& plan) {
    return std::pair(plan.compress && !plan.stays_exact(),
                     plan.compress ? plan.entry->size_bytes() : 0);
  };
  const auto shown = std::ranges::max_element(plans, {}, rank_for_plane);
  const SampleLimits limits = limits_among(std::ranges::count_if(plans, &Plan::compress));
  for (size_t i = 0; i < plans.size(); ++i) {
    const Plan& plan = plans[i];
    if (!plan.compress) {
      result.rest.passed_over.push_back(result.rest.datasets[i]);
      continue;
    }
    within(plan.entry->label(), [&] {
      Forecaster trial(input, codec, plan, limits);
      result.volumes.push_back(
          Adviser(trial, result.rest, observer).run(&plan == &*shown ? plane_edge : 0));
    });
    observer.progress(static_cast<double>(i + 1) / static_cast<double>(plans.size()));
  }
  result.rest.datasets.clear();
  return result;
}

}  // namespace cubelet::app
