#include "guards/decision.hpp"

#include <cfloat>
#include <utility>

#include "guards/range_bound.hpp"

namespace cubelet {
namespace {

// The range of few values says little of their scale.
constexpr uint64_t kLeastWatchedValues = 64;
constexpr uint64_t kMostWatchedIndices = uint64_t{1} << 16;

std::string why_exact(const Request& request, const Dims& shape) {
  const std::optional<Packing>& packing = request.declared.packing;
  if (request.bound.kind == BoundKind::kPointwise && packing && packing->offset != 0) {
    return "add_offset gives no pointwise bound a meaning";
  }
  if (request.per_axis && product(shape) == shape[*request.per_axis]) {
    return "each index of the --per axis has one value";
  }
  return request.declared.why_exact;
}

Bound in_stored_units(Bound bound, const std::optional<Packing>& packing, Element element) {
  if (packing && bound.kind == BoundKind::kAbs) bound.value = packing->stored_bound(bound.value);
  if (packing && bound.kind == BoundKind::kPointwise) {
    bound.value = packing->stored_fraction(element, bound.value);
  }
  return bound.kind == BoundKind::kLossless || bound.value == 0 ? Bound{} : bound;
}

Real magnitude_of(Type type, ValueRange range) {
  return std::max(-number_of(type, range.lowest), number_of(type, range.highest));
}

// Until the values have been seen, zeros are taken to be among them.
bool keeps_zeros(const Request& request, const Decision& decision, Type type,
                 const std::optional<ValueRange>& range) {
  const std::optional<Packing>& packing = request.declared.packing;
  if (!request.keep_zeros) return false;
  if (packing && packing->offset != 0) return decision.packed_zero.has_value();
  if (!range) return true;
  const Real lowest = number_of(type, range->lowest);
  return lowest == 0 || (is_float(type) && lowest < 0 && number_of(type, range->highest) >= 0);
}

void list_sentinels(const Decision& decision, Type type, std::vector<std::string>& exact) {
  if (decision.sentinels.empty()) return;
  exact.push_back(text_of(type, decision.sentinels) + ": undeclared sentinel");
}

std::vector<std::string> kept_exact(const Request& request, const Decision& decision, Type type,
                                    const std::optional<ValueRange>& range) {
  if (!decision.why_exact.empty()) return {"all values: " + decision.why_exact};
  std::vector<std::string> exact;
  if (decision.bound.kind == BoundKind::kLossless) return exact;
  if (keeps_zeros(request, decision, type, range)) exact.emplace_back("zeros");
  if (!request.declared.fills.empty()) exact.emplace_back("missing values");
  if (request.declared.valid) exact.emplace_back("values outside the valid range");
  list_sentinels(decision, type, exact);
  if (decision.keep_extremes) exact.emplace_back("the extremes: actual_range");
  return exact;
}

// True for a few classes that lie further apart than the bound. They stay exact either way, and
// sentinels cost less as classes than in a mask.
bool leaves_no_room(Bound bound, Type type, const Profile& profile) {
  if (bound.kind != BoundKind::kAbs && bound.kind != BoundKind::kRel) return false;
  const Real unit = bound.kind == BoundKind::kRel ? span_of(type, *profile.range) : 1;
  return profile.least_gap > 2 * bound.value * unit;
}

// Rounded up.
double limit_of(Real value) {
  const auto rounded = static_cast<double>(std::min<Real>(value, DBL_MAX));
  return rounded < value && rounded < DBL_MAX ? std::nextafter(rounded, DBL_MAX) : rounded;
}

// `magnitude` is the largest among the values as they are now, after the earlier loss.
Loss sum_of(Loss earlier, Loss added, Real magnitude) {
  if (added.limit == 0) return earlier;
  const Real before = earlier.limit;
  if (earlier.pointwise && added.pointwise) {
    return {limit_of(before + added.limit + before * added.limit), true};
  }
  if (earlier.pointwise && before >= 1) return {DBL_MAX, false};
  const Real first = earlier.pointwise ? before * magnitude / (1 - before) : before;
  return {limit_of(first + added.limit * (added.pointwise ? magnitude : 1)), false};
}

}  // namespace

void check_request(const Request& request, Type type) {
  const Bound bound = request.bound;
  check_argument(static_cast<size_t>(bound.kind) < kBoundNames.size(),
                 "the kind of bound is unknown");
  if (const char* need = bound.unmet_need()) {
    throw Error(Fault::kInvalidArgument,
                fmt::format("{}={} is not {}", bound.name(), bound.value, need));
  }
  const Declared& declared = request.declared;
  check_argument(declared.fills.size() <= kMaxFills || !declared.why_exact.empty(),
                 "there may be 8 fill values at most");
  for (const uint64_t bits : declared.fills) {
    check_argument(std::cmp_less_equal(std::bit_width(bits), 8 * size_of(type)),
                   "a fill value has more bits than the value type");
  }
}

Decision decide(const Request& request, Element element, const Dims& shape) {
  const Declared& declared = request.declared;
  Decision decision{.speed = request.speed,
                    .missing = {declared.fills, declared.valid},
                    .keep_zeros = request.keep_zeros,
                    .keep_extremes = declared.states_extremes};
  if (request.bound.kind != BoundKind::kLossless) decision.why_exact = why_exact(request, shape);
  const Bound granted = decision.why_exact.empty() ? request.bound : Bound{};
  decision.bound = in_stored_units(granted, declared.packing, element);
  if (granted.value > 0) decision.level_axis = request.per_axis;
  std::vector<uint64_t>& fills = decision.missing.fills;
  // One place is kept for the value of unwritten parts, which so can be told from the rest.
  if (request.keep_zeros && declared.stored_zero && fills.size() + 1 < kMaxFills) {
    add_fill(fills, element, *declared.stored_zero);
    if (fills.size() > declared.fills.size()) decision.packed_zero = fills.back();
  }
  if (declared.blank) add_fill(fills, element, *declared.blank);
  decision.guarantee = {granted,
                        0,
                        {},
                        decision.level_axis,
                        declared.earlier_loss,
                        kept_exact(request, decision, element.type, {})};
  return decision;
}

Decision decide(const Request& request, Element element, const Dims& shape,
                const Profile& profile) {
  const Type type = element.type;
  Decision decision = decide(request, element, shape);
  Bound& bound = decision.bound;
  if (bound.kind == BoundKind::kLossless) return decision;
  decision.range = profile.range.value_or(ValueRange{});
  decision.present_count = profile.present_count;
  decision.sentinels = profile.sentinels;
  decision.missing.add_sentinels(profile.sentinels, decision.range);
  decision.guarantee.kept_exact = kept_exact(request, decision, type, profile.range);
  if (!profile.sentinels.empty() && leaves_no_room(bound, type, profile)) {
    bound = {};
    return decision;
  }
  if (bound.kind != BoundKind::kAbs && bound.kind != BoundKind::kPointwise &&
      !profile.far_values.empty()) {
    throw Error(Fault::kSentinel,
                fmt::format("an undeclared fill value seems to be present: the distance to {} is "
                            "over a million times the span of the other values, which a bound "
                            "taken from the range would erase",
                            text_of(type, profile.far_values)));
  }
  if (decision.level_axis) decision.levels = profile.levels.at(*decision.level_axis);
  // What unpacking adds to an error depends on how large the values are.
  const std::optional<Packing>& packing = request.declared.packing;
  const double slack = packing ? packing->slack(element, magnitude_of(type, decision.range)) : 0;
  if (bound.kind == BoundKind::kAbs) bound.value = less_slack(bound.value, slack);
  if (bound.kind != BoundKind::kRel) return decision;
  double widest =
      decision.levels.empty() ? relative_bound(type, decision.range, bound.value, slack) : 0;
  for (Level& level : decision.levels) {
    widest = std::max(widest, level.bound = relative_bound(type, level.range, bound.value, slack));
  }
  bound = {BoundKind::kAbs, widest};
  return decision;
}

ProfileTerms profile_terms(const Decision& decision, const Dims& shape) {
  ProfileTerms terms{decision.missing, {}, decision.level_axis && decision.bound.is_searched()};
  if (decision.level_axis) terms.level_axes = {*decision.level_axis};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis != decision.level_axis && shape[axis] > 1 && shape[axis] <= kMostWatchedIndices &&
        product(shape) / shape[axis] >= kLeastWatchedValues) {
      terms.level_axes.push_back(axis);
    }
  }
  return terms;
}

bool stands_without_profile(const Request& request, const Decision& decision) {
  const BoundKind kind = decision.bound.kind;
  return kind == BoundKind::kPointwise || (kind == BoundKind::kAbs && !request.declared.packing);
}

Guarantee settled_guarantee(const Decision& decision, Element element, const CodecReport& report) {
  Guarantee result = decision.guarantee;
  result.error_limit = std::min(report.error_limit, DBL_MAX);
  if (result.bound.is_searched() && std::isfinite(report.psnr)) result.psnr = report.psnr;
  result.unchanged = report.unchanged && result.bound.value > 0;
  if (result.unchanged) {
    const bool no_room = report.error_limit < (element.kind() == 'f' ? DBL_TRUE_MIN : 1) &&
                         result.bound.kind != BoundKind::kPointwise;
    result.kept_exact = {no_room ? "all values: the bound leaves no room for change"
                                 : "all values: that costs little or nothing more"};
    list_sentinels(decision, element.type, result.kept_exact);
  }
  if (result.total_loss) {
    result.total_loss = sum_of(*result.total_loss, result.own_loss(element),
                               magnitude_of(element.type, decision.range));
  }
  return result;
}

}  // namespace cubelet
