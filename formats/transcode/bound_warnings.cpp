#include "formats/transcode/bound_warnings.hpp"

#include <fmt/format.h>

#include <cmath>

#include "formats/hdf5/record.hpp"

namespace cubelet::formats {
namespace {

// The range of few values says little of their scale, so small levels count only in numbers.
constexpr uint64_t kLeastWatchedValues = 64;
constexpr uint64_t kLeastValuesToCountAlone = 512;
constexpr uint64_t kMostWatchedIndices = uint64_t{1} << 16;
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

// Quiet slices along two long axes are the background of a feature, and no matter of scale.
std::string flattened_text(const Entry& entry, const pipeline::Profile& profile, Real bound) {
  std::string of_components;
  std::vector<std::string> of_levels;
  for (const size_t axis : profile.level_axes()) {
    const std::vector<Level> levels = profile.levels(axis);
    const std::vector<size_t> indices = flattened(*entry.element, levels, bound);
    const bool small = product(entry.shape) / entry.shape[axis] < kLeastValuesToCountAlone;
    if (indices.empty() || (small && 3 * indices.size() < levels.size())) continue;
    if (axis == entry.element->parts_axis(entry.shape)) {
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
    } else if (of_components.empty()) {
      of_components = text;
    }
  }
  return of_components.empty() && of_levels.size() == 1 ? of_levels[0] : of_components;
}

}  // namespace

std::vector<size_t> axes_to_watch(const Dims& shape) {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && shape[axis] <= kMostWatchedIndices &&
        product(shape) / shape[axis] >= kLeastWatchedValues) {
      axes.push_back(axis);
    }
  }
  return axes;
}

std::string erasure_warning(const Plan& plan, const Guarantee& guarantee,
                            const pipeline::Profile& profile) {
  const Element element = *plan.entry->element;
  const std::optional<ValueRange> range = profile.range();
  if (!range || plan.per_axis) return {};
  const Interval all(element, *range);
  const Real bound = effective_bound(element, guarantee, all);
  if (bound == 0 || all.span() == 0) return {};
  if (2 * bound >= all.span()) {
    const Real unit = plan.meaning.packing ? plan.meaning.packing->scale : 1;
    return fmt::format(
        "the bound, {:.6g}, is {} the whole range of its values, {:.6g}, so they may come back as "
        "one constant; give a tighter bound, or use --rel",
        bound * unit, bound > all.span() ? "wider than" : "at least half", all.span() * unit);
  }
  return guarantee.bound.kind == BoundKind::kPointwise
             ? ""
             : flattened_text(*plan.entry, profile, bound);
}

std::vector<std::string> earlier_loss_warnings(const Plan& plan, const Guarantee& guarantee) {
  const h5::Meaning& meaning = plan.meaning;
  std::vector<std::string> warnings;
  if (meaning.earlier_loss) {
    warnings.push_back(fmt::format(
        "it has been compressed with loss before, by up to {}; the total is now up to {}",
        meaning.earlier_loss->text(), guarantee.total_loss->text()));
  } else if (meaning.loss_unreadable) {
    warnings.push_back(fmt::format(
        "it has been compressed with loss before, but its attribute {} cannot be read, so the "
        "total is unknown",
        h5::kLossName));
  }
  if (!meaning.quantised_by.empty() && guarantee.own_loss(*plan.entry->element).limit > 0) {
    warnings.push_back(fmt::format(
        "its attribute {} says that it is already quantised, and to a precision that may no longer "
        "hold; -d NAME=lossless keeps it",
        meaning.quantised_by));
  }
  return warnings;
}

}  // namespace cubelet::formats
