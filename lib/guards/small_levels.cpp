#include "guards/small_levels.hpp"

#include <bit>

namespace cubelet {
namespace {

// An axis this short counts components or cases, not places.
constexpr uint64_t kMostComponents = 8;
// One this short may count variables, whose sizes differ by such a factor.
constexpr size_t kMostVariables = 32;
constexpr double kLeastJump = 30;
// The range of few values says little of their scale, so small levels count only in numbers.
constexpr uint64_t kLeastValuesToCountAlone = 512;
// What varies by less than this share of its size is constant, but for rounding.
constexpr double kRoundingShare = 1e-6;

// The probe's values at a few neighbouring indices.
struct Stratum {
  Interval range;
  uint32_t present_count = 0;
  uint32_t zero_count = 0;

  void add(double value) {
    range.add(value);
    present_count += std::isnan(value) ? 0 : 1;
    zero_count += value == 0 ? 1 : 0;
  }
};

bool is_doubtful(const ProbeNumbers& numbers, size_t axis, double bound) {
  constexpr uint64_t kStrata = 128;  // so that each has several runs
  constexpr uint32_t kLeastPresent = 12;
  const ProbePlaces& places = numbers.probe.places;
  if (places.run_count() == 0) return false;
  const uint64_t length = places.shape()[axis];
  const int shift = static_cast<int>(std::bit_width((length - 1) / kStrata));
  const uint64_t step = axis == places.run_axis() ? 1 : 0;
  const size_t run_length = places.run_length();
  std::array<Stratum, kStrata> strata;
  for (size_t run = 0; run < places.run_count(); ++run) {
    const uint64_t first = places.corner(run)[axis];
    // Each turn takes the values that fall in one stratum.
    for (size_t i = 0; i < run_length;) {
      const uint64_t index = (first + step * i) >> shift;
      const size_t end =
          step == 0 ? run_length : std::min(run_length, ((index + 1) << shift) - first);
      Stratum& stratum = strata[index];
      if (stratum.range.highest - stratum.range.lowest > 2 * bound) i = end;
      for (; i < end; ++i) stratum.add(numbers.values[run * run_length + i]);
    }
  }
  return std::ranges::any_of(strata, [&](const Stratum& stratum) {
    const double span = stratum.range.span();
    // Where most values are 0, it is dry.
    const bool is_filled =
        stratum.present_count >= kLeastPresent && 2 * stratum.zero_count < stratum.present_count;
    return span > 0 && span <= 2 * bound && (length <= kMostComponents || is_filled);
  });
}

// The slices along one axis, and which of them the bound flattens.
class Slices {
 public:
  Slices(Type type, const std::vector<Level>& levels, const Interval& all, double bound)
      : bound_(bound), magnitude_(all.magnitude()) {
    // Around 0, less than this is what rounding leaves of nothing.
    const double residue = 1e-13 * all.magnitude();
    for (const Level& level : levels) {
      const Interval& own = ranges_.emplace_back(Interval::of(type, level.range));
      if (own.span() <= 2 * bound && own.span() > kRoundingShare * own.magnitude() &&
          (own.magnitude() > residue || !own.holds(0))) {
        flat_.push_back(ranges_.size() - 1);
      }
    }
  }

  [[nodiscard]] bool any_flat() const { return !flat_.empty(); }
  // At least one in so many.
  [[nodiscard]] bool flat_share(size_t share) const {
    return share * flat_.size() >= ranges_.size();
  }

  // Each is a quantity of its own: humidity high up, or the pressure at one height.
  [[nodiscard]] bool have_own_scales() const {
    return is_scattered() || mostly([&](size_t i) { return is_small(i) || is_apart(i); });
  }
  [[nodiscard]] bool fade_away() const {
    constexpr double kLeastFade = 1e4;
    const Falls falls = falls_of_span();
    return falls.speeds_up() && falls.total() > kLeastFade && !is_scattered();
  }
  // A list of variables in their own units: a cliff parts the small ones from the others, and they
  // differ among themselves, as a floor of noise would not.
  [[nodiscard]] bool are_variables() const {
    constexpr double kLeastVariety = 5;
    if (ranges_.size() > kMostVariables || fade_away()) return false;
    const auto is_parted = [&](size_t i) {
      return with_both_neighbours(i, [&](const Interval& next) {
        return next.span() <= 2 * bound_ || next.span() > kLeastJump * ranges_[i].span();
      });
    };
    // Among many, the largest alone may be the last of a wave.
    const Falls falls = falls_of_span();
    const double variety = flat_.size() > kMostComponents ? falls.second : falls.total();
    return std::ranges::all_of(flat_, is_parted) && variety >= kLeastVariety;
  }
  [[nodiscard]] bool are_small() const {
    return mostly([&](size_t i) { return is_small(i); });
  }
  // Each lies alone, and is more than what rounding leaves at a wall or a node.
  [[nodiscard]] bool are_all_distinct() const {
    return std::ranges::all_of(flat_, [&](size_t i) {
      return (is_small(i) && is_apart(i)) || (ranges_.size() <= kMostVariables && is_alone(i) &&
                                              ranges_[i].magnitude() > kRoundingShare * magnitude_);
    });
  }

  // They shrink steadily, shift steadily, or lie alone among far larger ones. A background has one
  // size and one place throughout.
  [[nodiscard]] bool vary_as_levels() const {
    return shrink_by(2) || shift() || mostly([&](size_t i) { return is_alone(i); });
  }
  // Steadily, over decades, and about 0. Dry latitudes have one sign.
  [[nodiscard]] bool swing_ever_less() const {
    return shrink_by(10) && mostly([&](size_t i) {
             return 4 * std::min(-ranges_[i].lowest, ranges_[i].highest) > ranges_[i].magnitude();
           });
  }

 private:
  // From the largest span to the median, and from there to the least.
  struct Falls {
    double first;
    double second;

    [[nodiscard]] double total() const { return first * second; }
    // As the quiet ahead of a front does.
    [[nodiscard]] bool speeds_up() const {
      constexpr double kLeastGain = 1.2;
      constexpr double kLeastFall = 50;
      return second > kLeastFall && std::log(second) > kLeastGain * std::log(first);
    }
  };

  [[nodiscard]] bool shrink_by(double least_fall) const {
    constexpr double kDeepestFall = 1e11;
    const Falls falls = falls_of_span();
    return falls.first >= least_fall && falls.second >= least_fall &&
           falls.total() <= kDeepestFall && !falls.speeds_up();
  }

  // Their sizes jump up and down, as those of a list of chemical species do.
  [[nodiscard]] bool is_scattered() const {
    constexpr size_t kJumpShare = 8;
    size_t rises = 0;
    size_t drops = 0;
    for (size_t i = 1; i < ranges_.size(); ++i) {
      const auto [less, more] = std::minmax({ranges_[i - 1].span(), ranges_[i].span()});
      if (less > 0 && more > kLeastJump * less) ++(ranges_[i].span() == more ? rises : drops);
    }
    return kJumpShare * std::min(rises, drops) >= ranges_.size();
  }

  template <class Test>
  [[nodiscard]] bool mostly(const Test& test) const {
    return 2 * std::ranges::count_if(flat_, test) > std::ssize(flat_);
  }
  template <class Test>
  [[nodiscard]] bool with_both_neighbours(size_t index, const Test& test) const {
    return (index == 0 || test(ranges_[index - 1])) &&
           (index + 1 == ranges_.size() || test(ranges_[index + 1]));
  }

  // Of one sign and one size, which the bound comes near.
  [[nodiscard]] bool is_small(size_t index) const {
    constexpr double kWidestScale = 100;
    constexpr double kMostBounds = 8;
    const Interval& own = ranges_[index];
    return kWidestScale * std::max(own.lowest, -own.highest) >= own.magnitude() &&
           own.magnitude() <= kMostBounds * bound_;
  }
  [[nodiscard]] bool is_apart(size_t index) const {
    const Interval& own = ranges_[index];
    return with_both_neighbours(index, [&](const Interval& next) {
      return next.lowest > own.highest || next.highest < own.lowest;
    });
  }
  [[nodiscard]] bool is_alone(size_t index) const {
    constexpr double kLeastStep = 10;
    return with_both_neighbours(index, [&](const Interval& next) {
      return next.span() > kLeastStep * ranges_[index].span();
    });
  }

  [[nodiscard]] Falls falls_of_span() const {
    std::vector<double> spans;
    for (const size_t index : flat_) spans.push_back(ranges_[index].span());
    std::ranges::sort(spans);
    const double median =
        std::sqrt(spans[spans.size() / 2]) * std::sqrt(spans[(spans.size() - 1) / 2]);
    return {spans.back() / median, median / spans.front()};
  }

  // Some neighbours together span far more than any one of them.
  [[nodiscard]] bool shift() const {
    constexpr double kLeastShift = 4;
    Interval together;
    double widest = 0;
    for (size_t i = 0; i < flat_.size(); ++i) {
      if (i > 0 && flat_[i] != flat_[i - 1] + 1) {
        together = {};
        widest = 0;
      }
      together.add(ranges_[flat_[i]]);
      widest = std::max(widest, ranges_[flat_[i]].span());
      if (together.span() >= kLeastShift * widest) return true;
    }
    return false;
  }

  double bound_;
  double magnitude_;  // of the whole array
  std::vector<Interval> ranges_;
  std::vector<size_t> flat_;
};

// The last two long axes, along which a slice is a strip of a map. Where the last is far the
// longer, it counts the cells of a mesh, and is the map alone.
std::vector<size_t> map_axes(const Dims& shape) {
  constexpr uint64_t kMostOblong = 16;
  std::vector<size_t> axes;
  for (size_t axis = shape.size(); axis-- > 0 && axes.size() < 2;) {
    if (shape[axis] > kMostComponents) axes.push_back(axis);
  }
  if (axes.size() == 2 && shape[axes[0]] > kMostOblong * shape[axes[1]]) axes.pop_back();
  return axes;
}

}  // namespace

std::vector<size_t> doubtful_axes(const ProbeNumbers& numbers, const std::vector<size_t>& axes,
                                  double bound) {
  std::vector<size_t> doubtful;
  std::ranges::copy_if(axes, std::back_inserter(doubtful),
                       [&](size_t axis) { return is_doubtful(numbers, axis, bound); });
  return doubtful;
}

std::vector<size_t> flattened_axes(const Profile& profile, double bound) {
  constexpr size_t kQuietShare = 8;
  const Probe& probe = profile.numbers.probe;
  const Dims& shape = probe.places.shape();
  std::vector<size_t> axes;
  for (const auto& [axis, levels] : profile.levels) axes.push_back(axis);
  axes = doubtful_axes(profile.numbers, axes, bound);
  if (axes.empty()) return axes;

  std::map<size_t, Slices> slices;
  size_t quiet_axes = 0;
  for (const auto& [axis, levels] : profile.levels) {
    const Slices own(probe.type, levels, Interval::of(probe.type, *profile.range), bound);
    quiet_axes += shape[axis] > kMostComponents && own.flat_share(kQuietShare) ? 1 : 0;
    slices.emplace(axis, own);
  }
  const std::vector<size_t> map = map_axes(shape);
  const bool has_background = map.size() == 2 && std::ranges::all_of(map, [&](size_t axis) {
                                return slices.contains(axis) && slices.at(axis).any_flat();
                              });
  std::erase_if(axes, [&](size_t axis) {
    const Slices& own = slices.at(axis);
    const bool is_small = product(shape) / shape[axis] < kLeastValuesToCountAlone;
    if (!own.any_flat() || (is_small && !own.flat_share(kQuietShare))) return true;
    if (shape[axis] <= kMostComponents) return false;
    if (has_background) return true;
    if (own.are_variables()) return false;
    const bool is_of_map = std::ranges::count(map, axis) > 0;
    if (own.fade_away() && (is_of_map || !own.are_small())) return true;
    const bool is_only_one = quiet_axes == (own.flat_share(kQuietShare) ? 1 : 0);
    if (!is_of_map) {
      return !own.have_own_scales() && !(is_only_one && own.vary_as_levels());
    }
    if (own.are_all_distinct()) return false;
    return !own.flat_share(kQuietShare) ||
           !(own.have_own_scales() || (is_only_one && own.swing_ever_less()));
  });
  return axes;
}

}  // namespace cubelet
