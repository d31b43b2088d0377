#include "guards/far_values.hpp"

#include "guards/sentinel_finder.hpp"

namespace cubelet {
namespace {

constexpr double kFarSpans = 100;
// No measurement is this large beside ordinary ones. It is a fill value, or a blend of one.
constexpr double kHuge = 1e12;
// Of the values other than 0. More than this are a second part of the data, unless they are huge.
constexpr size_t kFarShare = 10;
// A rest that varies by less than this share of its size is one value, which nothing can erase.
constexpr double kLeastRelativeSpan = 1e-6;
// Data whose tail goes on for longer has no gap.
constexpr int kMostFarPasses = 4;
// Blends leave no gap, so the rest is taken to end this many spans from its middle half.
constexpr double kBlendSpans = 20;
constexpr size_t kSeedValues = 48;
static_assert(kSeedValues / 4 > kMaxSentinelsEachEnd);

// Distinct, rising, and smaller than `limit`.
std::vector<double> seed_values(const std::vector<double>& values, double limit) {
  constexpr size_t kStride = 163;
  std::vector<double> picked;
  for (size_t first = 0; first < kStride; ++first) {
    for (size_t i = first; i < values.size(); i += kStride) {
      if (!(std::abs(values[i]) < limit)) continue;
      const auto place = std::ranges::lower_bound(picked, values[i]);
      if (place == picked.end() || *place != values[i]) picked.insert(place, values[i]);
      if (picked.size() == kSeedValues) return picked;
    }
  }
  return picked;
}

struct Seed {
  explicit Seed(const ProbeNumbers& numbers) {
    std::vector<double> picked = seed_values(numbers.values, kHuge);
    if (picked.size() < kSeedValues / 4 && numbers.range.magnitude() >= kHuge) {
      picked = seed_values(numbers.values, HUGE_VAL);
    }
    if (picked.empty()) return;
    middle = {picked[picked.size() / 4], picked[picked.size() - 1 - picked.size() / 4]};
    is_ordinary = picked.size() == kSeedValues;
  }

  Interval middle;
  bool is_ordinary = false;  // too many values lie beyond it for it to hold a sentinel
};

// Takes in every end that lies within so many of its own spans, for as long as there is one.
Interval grown(Interval core, const std::vector<Interval>& ranges, double spans) {
  for (Interval before; !before.holds(core);) {
    before = core;
    Interval reach = core.widened(spans);
    for (const Interval& range : ranges) {
      if (core.holds(range)) continue;
      if (reach.holds(range.lowest)) core.add(range.lowest);
      if (reach.holds(range.highest)) core.add(range.highest);
      reach = core.widened(spans);
    }
  }
  return core;
}

bool are_few_beyond(const ProbeNumbers& numbers, const Interval& core, double spans) {
  const Interval reach = core.widened(spans);
  size_t beyond = 0;
  size_t fills = 0;  // the plateau at an end, and what is huge
  for (const double value : numbers.values) {
    if (std::isnan(value) || value == 0 || reach.holds(value)) continue;
    const bool is_fill = value == numbers.range.lowest || value == numbers.range.highest ||
                         (std::abs(value) >= kHuge && core.magnitude() < kHuge / 1000);
    ++(is_fill ? fills : beyond);
  }
  return kFarShare * beyond <= numbers.negative_count + numbers.positive_count - fills;
}

// The part of `all` that lies within `window`.
ValueRange cut_to(Type type, ValueRange all, const Interval& window) {
  const Interval ends = Interval::of(type, all);
  const Element element{type};
  if (window.lowest > ends.lowest) {
    all.lowest = element.bits_of(is_float(type) ? window.lowest : std::ceil(window.lowest))
                     .value_or(all.lowest);
  }
  if (window.highest < ends.highest) {
    all.highest = element.bits_of(is_float(type) ? window.highest : std::floor(window.highest))
                      .value_or(all.highest);
  }
  return all;
}

// As -999 or 9999.9.
bool is_made_of_nines(double value) {
  const double next_power = std::floor(std::abs(value)) + 1;
  return next_power >= 1000 && next_power == std::pow(10, std::round(std::log10(next_power)));
}

// True if a few values lead from the rest to a fill value far away, as after regridding a coast.
bool has_blends(const ProbeNumbers& numbers, const Interval& seed) {
  std::vector<double> fills = numbers.fills;
  fills.insert(fills.end(), {numbers.range.lowest, numbers.range.highest});
  const auto is_blended = [&](double fill) {
    return is_made_of_nines(fill) && !seed.widened(kFarSpans).holds(fill) &&
           numbers.range.holds((seed.lowest + fill) / 2);
  };
  return seed.span() > kLeastRelativeSpan * seed.magnitude() &&
         std::ranges::any_of(fills, is_blended) && are_few_beyond(numbers, seed, kBlendSpans);
}

std::optional<ValueRange> range_up_to_gap(const ProbeNumbers& numbers, const Interval& seed,
                                          ValueRange all, const RangeWithin& range_within) {
  const Type type = numbers.probe.type;
  const Interval ends = Interval::of(type, all);
  Interval core = grown(seed, numbers.runs, kFarSpans);
  if (core.span() < kLeastRelativeSpan * core.magnitude() ||
      !are_few_beyond(numbers, core, kFarSpans)) {
    return std::nullopt;
  }
  for (int pass = 0; pass < kMostFarPasses && !core.widened(kFarSpans).holds(ends); ++pass) {
    const ValueRange rest = range_within(cut_to(type, all, core.widened(kFarSpans)));
    if (core.holds(Interval::of(type, rest))) return rest;
    core.add(Interval::of(type, rest));
  }
  return std::nullopt;
}

}  // namespace

std::optional<ValueRange> range_without_far(const ProbeNumbers& numbers, ValueRange all,
                                            const RangeWithin& range_within) {
  const Type type = numbers.probe.type;
  const Interval seed = Seed(numbers).middle;
  if (seed.span() == 0 || seed.widened(kFarSpans).holds(Interval::of(type, all)))
    return std::nullopt;
  const std::optional<ValueRange> rest = range_up_to_gap(numbers, seed, all, range_within);
  if (rest || !has_blends(numbers, seed)) return rest;
  return range_within(cut_to(type, all, seed.widened(kBlendSpans)));
}

Cohesion::Cohesion(const ProbeNumbers& numbers) : numbers_(numbers) {
  const Seed seed(numbers);
  middle_ = seed.middle;
  if (seed.is_ordinary && !has_blends(numbers, middle_) &&
      (is_float(numbers.probe.type) || numbers.range.magnitude() <= 0x1p53)) {
    near_ = grown(middle_, numbers.runs, kFarSpans).widened(kFarSpans);
  }
}

bool Cohesion::holds_with(std::vector<Interval> parts) const {
  // Just under the gap at which a sentinel starts, for the sake of rounding.
  constexpr double kNearSpans = 0.999;
  std::vector<double> ends;
  ends.reserve(2 * parts.size());
  Interval all = numbers_.range;
  for (const Interval& part : parts) {
    all.add(part);
    ends.insert(ends.end(), {part.lowest, part.highest});
  }
  if (near_.empty() || !near_.holds(all)) return false;
  // A value with too many beyond it is no sentinel, however long the tail is.
  std::ranges::sort(ends);
  ends.erase(std::unique(ends.begin(), ends.end()), ends.end());
  Interval ordinary = middle_;
  if (ends.size() > 2 * kMaxSentinelsEachEnd)
    ordinary.add({ends[kMaxSentinelsEachEnd], ends[ends.size() - 1 - kMaxSentinelsEachEnd]});
  // The probe's runs are many, and seldom needed.
  ordinary = grown(ordinary, parts, kNearSpans);
  if (ordinary.holds(all)) return true;
  parts.insert(parts.end(), numbers_.runs.begin(), numbers_.runs.end());
  return grown(ordinary, parts, kNearSpans).holds(all);
}

}  // namespace cubelet
