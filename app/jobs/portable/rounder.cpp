#include "app/jobs/portable/rounder.hpp"

#include <cfloat>
#include <cmath>
#include <cstring>

#include "base/number.hpp"

namespace cubelet::app {

void RoundingTally::add(const RoundingTally& other) {
  count += other.count;
  total += other.total;
  error_sum += other.error_sum;
  error_squares += other.error_squares;
  worst_error = std::max(worst_error, other.worst_error);
}

// For one way of storing values. A `Number` holds each of them, and each point, exactly.
template <class S>
class Rounder::Loop {
 public:
  using Number = std::conditional_t<S::kBits == 64 && !S::kFloat, Real, double>;
  using Bits = typename S::Bits;

  explicit Loop(const Rounder& rounder)
      : element_(rounder.element_),
        missing_(element_, rounder.decision_.missing),
        exact_(element_, rounder.decision_.exact_values(element_.type)),
        is_pointwise_(rounder.decision_.bound.kind == BoundKind::kPointwise) {
    // Without a range, the type's own limits serve.
    const ValueRange whole =
        S::kFloat ? ValueRange{S::kSign | (S::kExponent - 1), S::kExponent - 1}
                  : ValueRange{bits_of_key(element_.type, 0), bits_of_key(element_.type, S::kAll)};
    lowest_ = number_of(rounder.range_.value_or(whole).lowest);
    highest_ = number_of(rounder.range_.value_or(whole).highest);
  }

  // A run of values that share a bound.
  void run(std::byte* values, uint64_t count, double bound, RoundingTally& tally) const {
    const Number unit = bound > 0 ? 2 * power_of_two_in(std::min(bound, DBL_MAX / 2)) : 0;
    Number total = 0;
    Number sum = 0;
    Number squares = 0;
    Number worst = 0;
    for (std::byte* place = values; place < values + count * sizeof(Bits); place += sizeof(Bits)) {
      Bits bits = 0;
      std::memcpy(&bits, place, sizeof bits);
      if (!S::finite(bits)) continue;
      const Number value = number_of(bits);
      if (missing_.holds(value)) continue;
      ++tally.count;
      total += value;
      const Number point = point_for(value, unit);
      if (point == value) continue;
      bits = bits_of(point);
      std::memcpy(place, &bits, sizeof bits);
      sum += point - value;
      const Number share = (point - value) / unit;  // whose square stays within a double's range
      squares += share * share;
      worst = std::max(worst, std::abs(point - value));
    }
    tally.add({0, total, sum, Real{squares} * unit * unit, worst});
  }

 private:
  struct ValueSet {
    ValueSet(Element element, const MissingValues& values) {
      const ValidValues valid(element, values.valid);
      lowest = static_cast<Number>(valid.lowest);
      highest = static_cast<Number>(valid.highest);
      for (const uint64_t bits : values.fills) {
        if (const auto fill = element.value_of(bits)) fills.push_back(static_cast<Number>(*fill));
      }
    }
    [[nodiscard]] bool holds(Number value) const {
      return value < lowest || value > highest || std::ranges::find(fills, value) != fills.end();
    }

    Number lowest;
    Number highest;
    std::vector<Number> fills;
  };

  static Number power_of_two_in(Number size) { return std::ldexp(Number{1}, std::ilogb(size)); }

  [[nodiscard]] Number number_of(uint64_t bits) const {
    const auto word = static_cast<typename S::Word>(bits);
    if constexpr (S::kFloat) return S::number(word);
    const bool is_signed = is_signed_integer(element_.type);
    return is_signed ? static_cast<Number>(static_cast<std::make_signed_t<Bits>>(word))
                     : static_cast<Number>(word);
  }

  static Bits bits_of(Number point) {
    if constexpr (S::kFloat)
      return static_cast<Bits>(S::from_number(static_cast<typename S::Float>(point)));
    return point < 0 ? static_cast<Bits>(static_cast<int64_t>(point)) : static_cast<Bits>(point);
  }

  // Half a step is at most the bound. A point has fewer significant bits than its value, so the
  // type holds it unless it lies past the range. Ties go to even, so that they do not drift.
  [[nodiscard]] Number point_for(Number value, Number unit) const {
    if (unit == 0 || value == 0 || value == lowest_ || value == highest_ || exact_.holds(value))
      return value;
    const Number step = is_pointwise_ ? unit * power_of_two_in(std::abs(value)) : unit;
    const Number steps = value / step;
    if (!std::isfinite(steps) || !std::isfinite(step)) return value;
    // Adding 0 leaves no -0.
    const Number point = std::clamp(std::rint(steps) * step + 0, lowest_, highest_);
    return exact_.holds(point) ? value : point;
  }

  Element element_;
  ValueSet missing_;
  ValueSet exact_;
  bool is_pointwise_;
  Number lowest_;
  Number highest_;
};

Rounder::Rounder(const EncodeReport& report, Element element, double share)
    : decision_(report.decision), range_(report.profile.range), element_(element), share_(share) {
  if (!decision_.levels.empty()) levels_.emplace_back(*decision_.level_axis, &decision_.levels);
  for (const auto& [axis, levels] : decision_.small_levels) levels_.emplace_back(axis, &levels);
}

RoundingTally Rounder::round(const Slab& part, std::span<std::byte> values) const {
  RoundingTally tally;
  // In C order, the values after the last axis that has levels are one run.
  Dims run = part.count;
  for (const auto& [axis, levels] : levels_) std::fill_n(run.begin(), axis + 1, 1);
  const uint64_t run_count = product(run);
  with_storage(element_.type, [&]<class S>(S) {
    const Loop<S> loop(*this);
    const Dims pitch = Strided::dense(nullptr, part.count, 1).pitch_bytes;
    for (uint64_t first = 0, end = part.size(); first < end; first += run_count) {
      double bound = decision_.bound.value;
      for (const auto& [axis, levels] : levels_) {
        bound = std::min(
            bound, (*levels)[part.start[axis] + first / pitch[axis] % part.count[axis]].bound);
      }
      loop.run(&values[first * element_.size()], run_count, share_ * bound, tally);
    }
  });
  return tally;
}

}  // namespace cubelet::app
