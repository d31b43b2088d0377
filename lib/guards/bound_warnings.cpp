#include "guards/bound_warnings.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>
#include <utility>

#include "guards/range_bound.hpp"
#include "guards/sentinel_finder.hpp"

namespace cubelet {
namespace {

// The range of few values says little of their scale, so small levels count only in numbers.
constexpr uint64_t kLeastValuesToCountAlone = 512;
// A slice that varies by less than this share of its magnitude is a uniform layer, such as the
// water above a seismic model. A component is a quantity of its own, so any variation of it counts.
constexpr Real kLeastVariation = 0.01;
// An axis this short counts components or cases, not places.
constexpr uint64_t kMostComponents = 8;

struct Interval {
  Interval(Element element, const ValueRange& range)
      : lowest(*element.value_of(range.lowest)), highest(*element.value_of(range.highest)) {}

  [[nodiscard]] Real span() const { return highest - lowest; }
  [[nodiscard]] Real magnitude() const { return std::max(-lowest, highest); }

  Real lowest;
  Real highest;
};

// A PSNR or a ratio has no bound, so the one that would give the same mean square error stands in.
Real effective_bound(Element element, const Guarantee& guarantee, const Interval& all) {
  Real bound = guarantee.error_limit;
  if (guarantee.bound.kind == BoundKind::kPointwise) {
    bound *= std::max({all.lowest, -all.highest, 0.0L});
  } else if (guarantee.psnr) {
    bound = std::min(bound, std::sqrt(3.0L) * all.span() * std::pow(10.0L, -*guarantee.psnr / 20));
  }
  return element.kind() == 'f' ? bound : std::floor(bound);
}

// "3, 7 to 12 and 5 more"
std::string index_text(const std::vector<size_t>& indices) {
  constexpr int kMostRuns = 4;
  std::string text;
  size_t first = 0;
  for (int run = 0; run < kMostRuns && first < indices.size(); ++run) {
    size_t last = first;
    while (last + 1 < indices.size() && indices[last + 1] == indices[last] + 1) ++last;
    text += fmt::format("{}{}", run > 0 ? ", " : "", indices[first]);
    if (last > first) text += fmt::format(" to {}", indices[last]);
    first = last + 1;
  }
  return first < indices.size() ? fmt::format("{} and {} more", text, indices.size() - first)
                                : text;
}

// One value can stand for all of such a level.
std::vector<size_t> flattened(Element element, const std::vector<Level>& levels, Real bound) {
  const Real least_variation = levels.size() > kMostComponents ? kLeastVariation : 0;
  std::vector<size_t> indices;
  for (size_t i = 0; i < levels.size(); ++i) {
    const Interval level(element, levels[i].range);
    if (level.span() <= 2 * bound && level.span() > least_variation * level.magnitude()) {
      indices.push_back(i);
    }
  }
  return indices;
}

// True if they are all the levels up to one end, and several keep to scales of their own, as a
// background's slices do not.
bool differ_in_scale(Element element, const std::vector<Level>& levels,
                     const std::vector<size_t>& indices) {
  constexpr Real kWidestScale = 100;
  constexpr Real kLeastContrast = 4;
  const bool is_one_run = indices.back() - indices.front() + 1 == indices.size();
  if (!is_one_run || (indices.front() > 0 && indices.back() + 1 < levels.size())) return false;
  Real least = HUGE_VALL;
  Real most = 0;
  for (const size_t index : indices) {
    const Interval level(element, levels[index].range);
    if (kWidestScale * std::max(level.lowest, -level.highest) < level.magnitude()) continue;
    least = std::min(least, level.magnitude());
    most = std::max(most, level.magnitude());
  }
  return most >= kLeastContrast * least;
}

// Quiet slices along two long axes are the background of a feature, unless they differ in scale.
std::string flattened_text(Element element, const Dims& shape, const Guarantee& guarantee,
                           const Profile& profile, Real bound) {
  std::string of_components;
  std::string of_scales;
  std::vector<std::string> of_levels;
  for (const auto& [axis, levels] : profile.levels) {
    if (axis == guarantee.per_axis) continue;
    const std::vector<size_t> indices = flattened(element, levels, bound);
    const bool small = product(shape) / shape[axis] < kLeastValuesToCountAlone;
    if (indices.empty() || (small && 3 * indices.size() < levels.size())) continue;
    if (axis == element.parts_axis(shape)) {
      return fmt::format(
          "the bound flattens the {} parts, which span less than twice the bound; use --pointwise",
          indices[0] == 0 ? "real" : "imaginary");
    }
    const std::string text = fmt::format(
        "the bound flattens {} {} along axis {}, where the values span less than twice the bound; "
        "use --per {} with --rel or --psnr, or --pointwise",
        indices.size() == 1 ? "index" : "indices", index_text(indices), axis, axis);
    if (levels.size() > kMostComponents) {
      of_levels.push_back(text);
      if (of_scales.empty() && differ_in_scale(element, levels, indices)) of_scales = text;
    } else if (of_components.empty()) {
      of_components = text;
    }
  }
  if (!of_components.empty()) return of_components;
  return of_levels.size() == 1 ? of_levels[0] : of_scales;
}

// Regridding blends a fill value such as 1e20 into its neighbours, which then set the range. The
// ends of the levels' ranges fall into two groups, with nothing between.
std::string far_values_text(Element element, const Profile& profile, Real bound) {
  constexpr Real kLeastFarValue = 1e12;
  constexpr size_t kLeastNearValues = 8;
  std::set<Real> sizes;
  for (const auto& [axis, levels] : profile.levels) {
    for (const Level& level : levels) {
      const Interval ends(element, level.range);
      sizes.insert({std::abs(ends.lowest), std::abs(ends.highest)});
    }
  }
  sizes.erase(0);
  const auto far = std::adjacent_find(
      sizes.rbegin(), sizes.rend(), [](Real high, Real low) { return high >= kFarDistance * low; });
  if (far == sizes.rend() || *far < kLeastFarValue || bound < *std::next(far) ||
      std::cmp_less_equal(std::distance(far, sizes.rend()), kLeastNearValues)) {
    return {};
  }
  return fmt::format(
      "the bound, {:.3g}, erases its values of about {:.3g}, since others reach {:.3g}; if those "
      "stem from a fill value use --abs, and otherwise --pointwise",
      bound, *std::next(far), *sizes.rbegin());
}

// Under --per, that of the narrowest index which varies.
Real least_bound(Element element, const Guarantee& guarantee, const Profile& profile) {
  Guarantee of_level = guarantee;
  Real least = 0;
  for (const Level& level : profile.levels.at(*guarantee.per_axis)) {
    const Interval own(element, level.range);
    if (guarantee.bound.kind == BoundKind::kRel) {
      of_level.error_limit = static_cast<double>(guarantee.bound.value * own.span());
    }
    const Real bound = effective_bound(element, of_level, own);
    if (own.span() > 0 && (least == 0 || bound < least)) least = bound;
  }
  return least;
}

}  // namespace

std::string sentinel_warning(Type type, const Profile& profile, const char* option) {
  if (profile.sentinels.empty()) return {};
  return fmt::format(
      "treated as missing, and kept exact: {} (repeated, and further from the other values "
      "than those span); {} declares such a value",
      text_of(type, profile.sentinels), option);
}

std::string erasure_warning(const Declared& declared, Element element, const Dims& shape,
                            const Guarantee& guarantee, const Profile& profile) {
  const std::optional<ValueRange> range = profile.range;
  if (!range) return {};
  if (guarantee.per_axis)
    return flattened_text(element, shape, guarantee, profile,
                          least_bound(element, guarantee, profile));
  const Interval all(element, *range);
  const Real bound = effective_bound(element, guarantee, all);
  if (bound == 0 || all.span() == 0) return {};
  if (2 * bound >= all.span()) {
    const Real unit = declared.packing ? declared.packing->scale : 1;
    return fmt::format(
        "the bound, {:.6g}, is {} the whole range of its values, {:.6g}, so they may come back as "
        "one constant; give a tighter bound, or use --rel",
        bound * unit, bound > all.span() ? "wider than" : "at least half", all.span() * unit);
  }
  if (guarantee.bound.kind == BoundKind::kPointwise) return {};
  const std::string far = far_values_text(element, profile, bound);
  return far.empty() ? flattened_text(element, shape, guarantee, profile, bound) : far;
}

std::vector<std::string> earlier_loss_warnings(const Declared& declared, Element element,
                                               const Guarantee& guarantee) {
  std::vector<std::string> warnings;
  if (declared.earlier_loss) {
    warnings.push_back(fmt::format(
        "it has been compressed with loss before, by up to {}; the total is now up to {}",
        declared.earlier_loss->text(), guarantee.total_loss->text()));
  } else if (declared.loss_unreadable) {
    warnings.emplace_back(
        "it has been compressed with loss before, but its attribute cubelet_loss cannot be read, "
        "so the total is unknown");
  }
  if (!declared.quantised_by.empty() && guarantee.own_loss(element).limit > 0) {
    warnings.push_back(fmt::format(
        "its attribute {} says that it is already quantised, and to a precision that may no longer "
        "hold; -d NAME=lossless keeps it",
        declared.quantised_by));
  }
  return warnings;
}

}  // namespace cubelet
