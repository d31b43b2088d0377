#include "guards/decision.hpp"

#include <cfloat>
#include <utility>

#include "base/number.hpp"
#include "guards/drift.hpp"
#include "guards/earlier_loss.hpp"
#include "guards/inspection.hpp"
#include "guards/marks.hpp"
#include "guards/naming.hpp"
#include "guards/range_bound.hpp"
#include "guards/small_levels.hpp"

namespace cubelet {
namespace {

// The range of few values says little of their scale.
constexpr uint64_t kLeastWatchedValues = 64;
constexpr uint64_t kMostWatchedIndices = uint64_t{1} << 16;
// The loosest bound, as a share of its own range, for what the asked one would flatten.
constexpr double kOwnRangeShare = 0.02;
constexpr double kUsualShare = 1e-3;  // stands in for the bound that a search has yet to find
constexpr std::string_view kMeanKept = "the mean";

std::string why_exact(const Request& request, const Dims& shape) {
  const std::optional<Packing>& packing = request.declared.packing;
  if (request.bound.kind == BoundKind::kPointwise && packing && packing->offset != 0) {
    return "add_offset gives no pointwise bound a meaning";
  }
  if (request.per_axis && product(shape) == shape[*request.per_axis]) {
    return "each index of the --per axis has one value";
  }
  if (request.declared.loss_unreadable && !request.bound_only) {
    return "its record of an earlier loss cannot be read";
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

bool has_offset(const Declared& declared) {
  return declared.packing && declared.packing->offset != 0;
}

// Those that there is room for, the most important first.
std::vector<uint64_t> marks_for(const Request& request, const Decision& decision, Element element,
                                const std::vector<uint64_t>& frequent) {
  if (request.bound_only) return {};
  std::vector<uint64_t> all = decision.missing.fills;
  const auto add = [&](uint64_t bits) {
    if (std::ranges::count(all, bits) == 0) all.push_back(bits);
  };
  const std::optional<Real>& stored_zero = request.declared.stored_zero;
  if (request.keep_zeros && stored_zero) add_fill(all, element, *stored_zero);
  for (const uint64_t bits : frequent) {
    if (bits != 0 || (request.keep_zeros && decision.bound.kind != BoundKind::kPointwise))
      add(bits);
  }
  std::ranges::for_each(limits_of(element.type), add);
  const size_t taken = decision.missing.fills.size();
  all.resize(std::clamp<size_t>(kMaxFills, taken, all.size()));
  return {all.begin() + static_cast<ptrdiff_t>(taken), all.end()};
}

// Until the values have been seen, zeros are taken to be among them.
bool keeps_zeros(const Request& request, const Decision& decision, Type type,
                 const std::optional<ValueRange>& range) {
  if (!decision.keep_zeros) return false;
  if (has_offset(request.declared)) return request.declared.stored_zero.has_value();
  if (!range) return true;
  const Real lowest = number_of(type, range->lowest);
  return lowest == 0 || (is_float(type) && lowest < 0 && number_of(type, range->highest) >= 0);
}

std::vector<std::string> declared_exact(const Request& request, const Decision& decision, Type type,
                                        const std::optional<ValueRange>& range) {
  if (!decision.why_exact.empty()) return {"all values: " + decision.why_exact};
  std::vector<std::string> exact;
  if (decision.bound.kind == BoundKind::kLossless) return exact;
  if (keeps_zeros(request, decision, type, range)) exact.emplace_back("zeros");
  if (!request.declared.fills.empty()) exact.emplace_back("missing values");
  if (request.declared.valid) exact.emplace_back("values outside the valid range");
  if (decision.keep_extremes) exact.emplace_back("the extremes: actual_range");
  return exact;
}

// Applies the five rules to a decision that was made before any value was seen.
class Decider {
 public:
  Decider(const Request& request, Element element, const Dims& shape, const Profile& profile)
      : request_(request),
        element_(element),
        type_(element.type),
        profile_(profile),
        numbers_(profile.numbers),
        decision_(decide(request, element, shape)),
        bound_(decision_.bound) {}

  // With `search_as`, a search gives way to that share of the range as a hard bound.
  Decision run(std::optional<double> search_as = {}) {
    if (bound_.kind == BoundKind::kLossless) return decision_;
    if (search_as) bound_ = {BoundKind::kRel, *search_as};
    decision_.range = profile_.range.value_or(ValueRange{});
    decision_.present_count = profile_.present_count;
    decision_.guarantee.kept_exact = declared_exact(request_, decision_, type_, profile_.range);
    const bool is_guarded = !request_.bound_only && profile_.range;
    if (is_guarded) leave_out_undeclared();
    find_absolute_bound();
    if (!is_guarded) return decision_;
    if (!profile_.sentinels.empty() && leaves_no_room()) {
      bound_ = {};
      return decision_;
    }
    spend_what_is_left();
    if (has_room()) keep_names();
    if (has_room()) keep_marks();
    if (has_room()) keep_order();
    if (has_room() && bound_.kind == BoundKind::kAbs) keep_levels();
    if (has_room() && bound_.kind == BoundKind::kAbs) {
      decision_.of_counts = !request_.declared.packing && are_counts(numbers_);
      decision_.may_drift = may_drift(numbers_, decision_.marks, bound_.value, decision_.of_counts);
    }
    return decision_;
  }

 private:
  void note_exact(std::string text) { decision_.guarantee.kept_exact.push_back(std::move(text)); }
  void note_tighter(std::string text) { decision_.guarantee.tightened.push_back(std::move(text)); }

  void keep_exact(const std::string& why) {
    bound_ = {};
    decision_.why_exact = why;
    decision_.levels.clear();
    decision_.order.reset();
    decision_.speed = request_.speed;
    decision_.guarantee.kept_exact = {"all values: " + why};
    decision_.guarantee.tightened.clear();
  }

  [[nodiscard]] bool has_room() const {
    const bool is_absolute = bound_.kind == BoundKind::kAbs;
    return bound_.value > 0 && (!is_absolute || is_float(type_) || bound_.value >= 1);
  }

  // True for a few classes that lie further apart than the bound. They stay exact either way, and
  // sentinels cost less as classes than in a mask.
  [[nodiscard]] bool leaves_no_room() const {
    return bound_.kind == BoundKind::kAbs && profile_.least_gap > 2 * bound_.value;
  }

  void leave_out_undeclared() {
    decision_.missing = with_undeclared(decision_.missing, profile_);
    decision_.undeclared = profile_.sentinels;
    std::ranges::copy(profile_.codes, std::back_inserter(decision_.undeclared));
    decision_.marks = marks_for(request_, decision_, element_, {});
    if (!profile_.sentinels.empty()) {
      note_exact(text_of(type_, profile_.sentinels) + ": undeclared sentinel");
    }
    if (!profile_.codes.empty()) {
      note_exact(text_of(type_, profile_.codes) + ": frequent, and apart from the rest");
    }
    if (profile_.has_far_values) {
      note_exact(fmt::format("values outside {} to {}: far from the rest",
                             text_of(type_, decision_.range.lowest),
                             text_of(type_, decision_.range.highest)));
    }
  }

  void find_absolute_bound() {
    if (decision_.level_axis) decision_.levels = profile_.levels.at(*decision_.level_axis);
    // What unpacking adds to an error depends on how large the values are.
    const std::optional<Packing>& packing = request_.declared.packing;
    const double slack = packing ? packing->slack(element_, magnitude()) : 0;
    if (bound_.kind == BoundKind::kAbs) bound_.value = less_slack(bound_.value, slack);
    if (bound_.kind != BoundKind::kRel) return;
    double widest =
        decision_.levels.empty() ? relative_bound(type_, decision_.range, bound_.value, slack) : 0;
    for (Level& level : decision_.levels) {
      level.bound = relative_bound(type_, level.range, bound_.value, slack);
      widest = std::max(widest, level.bound);
    }
    bound_ = {BoundKind::kAbs, widest};
  }

  [[nodiscard]] Real magnitude() const { return magnitude_of(type_, decision_.range); }
  [[nodiscard]] double span() const { return Interval::of(type_, decision_.range).span(); }

  void spend_what_is_left() {
    const std::optional<Loss>& earlier = request_.declared.earlier_loss;
    if (!earlier || bound_.is_searched() || request_.bound.kind == BoundKind::kRatio) return;
    const bool pointwise = bound_.kind == BoundKind::kPointwise;
    const auto left = [&](double limit) {
      return limit_left({limit, pointwise}, *earlier, magnitude());
    };
    bound_.value = left(bound_.value);
    for (Level& level : decision_.levels) level.bound = left(level.bound);
    if (!has_room()) return keep_exact("earlier trips have spent the bound");
    note_tighter("all values: earlier trips have spent the rest of the bound");
  }

  void keep_names() {
    if (request_.is_own_bound || request_.declared.packing) return;
    if (const char* what = what_values_name(numbers_, profile_.marks)) {
      keep_exact(fmt::format("they look like {}", what));
    }
  }

  void keep_marks() {
    const Interval range = Interval::of(type_, decision_.range);
    std::vector<uint64_t> wanted = profile_.marks;
    const std::optional<uint64_t> full = full_scale(type_, decision_.range);
    if (full && std::ranges::count(limits_of(type_), *full) == 0) wanted.push_back(*full);
    decision_.marks = marks_for(request_, decision_, element_, wanted);
    std::vector<uint64_t> frequent;
    std::vector<uint64_t> limits;
    for (const uint64_t bits : decision_.marks) {
      const double value = to_double(type_, bits);
      if (!range.holds(value) || request_.declared.stored_zero == value) continue;
      (std::ranges::count(profile_.marks, bits) > 0 ? frequent : limits).push_back(bits);
    }
    if (!frequent.empty()) {
      note_exact(text_of(type_, frequent) + ": far more frequent than the values next to it");
    }
    if (!limits.empty()) note_exact(text_of(type_, limits) + ": integers saturate there");
    has_plateau_ = std::ranges::any_of(frequent, [](uint64_t bits) { return bits != 0; });

    if (bound_.kind == BoundKind::kPointwise || has_offset(request_.declared)) return;
    decision_.rare_sign = rare_sign(numbers_, range, profile_.marks,
                                    bound_.is_searched() ? kUsualShare * span() : bound_.value);
    if (decision_.rare_sign == 0) return;
    note_exact(
        fmt::format("values {} 0: that sign is rare", decision_.rare_sign < 0 ? "below" : "above"));
    // They are exact, so they need not set most of the range, as a blended fill value would.
    const double common = decision_.rare_sign < 0 ? range.highest : -range.lowest;
    if (request_.bound.kind == BoundKind::kRel && !decision_.level_axis && 2 * common < span()) {
      bound_.value *= common / span();
      note_tighter("all values: those of the rare sign set no range");
    }
  }

  void keep_order() {
    if (bound_.is_searched()) return;
    // The probe is unlikely to hold the least step of all.
    constexpr double kRiskyBounds = 4;
    const double scale =
        bound_.kind == BoundKind::kPointwise ? static_cast<double>(magnitude()) : 1;
    const std::optional<Rise> rise = rising_axis(numbers_, kRiskyBounds * bound_.value * scale);
    if (!rise) return;
    const std::string why = fmt::format("they never fall along axis {}", rise->axis);
    // Values could be rounded past a plateau that stays where it is.
    if (has_plateau_) return keep_exact(why);
    decision_.order = rise;
    decision_.speed = Speed::kTurbo;
    note_tighter("the order of the values: " + why);
    // Levels would each have a lattice of their own.
    if (!decision_.levels.empty()) bound_.value = least_level_bound();
    decision_.levels.clear();
  }

  // Of those that vary, under --per.
  [[nodiscard]] double least_level_bound() const {
    double least = bound_.value;
    for (const Level& level : decision_.levels) {
      if (level.range.lowest != level.range.highest) least = std::min(least, level.bound);
    }
    return least;
  }

  void keep_levels() {
    const bool is_by_range = request_.bound.kind != BoundKind::kAbs;
    if (!is_by_range && span() > 0 && span() <= 2 * bound_.value) {
      bound_.value = kOwnRangeShare * span();
      note_tighter("all values: the bound would flatten them");
      if (!has_room()) return;
    }
    const double least = least_level_bound();
    // The early part of a running total is small, but is no level.
    if (decision_.order || (!is_float(type_) && least < 1)) return;
    for (const size_t axis : flattened_axes(profile_, least)) {
      if (axis != decision_.level_axis) tighten_levels(axis, is_by_range);
    }
  }

  // Also those that the bound would leave with only a few distinct values.
  void tighten_levels(size_t axis, bool is_by_range) {
    constexpr double kLeastSpanInBounds = 20;
    constexpr double kFinestOwnShare = 1e-3;
    const double share =
        std::clamp(bound_.value / span(), is_by_range ? 0 : kFinestOwnShare, kOwnRangeShare);
    std::vector<Level>& levels = decision_.small_levels[axis] = profile_.levels.at(axis);
    size_t count = 0;
    for (Level& level : levels) {
      const double own = Interval::of(type_, level.range).span();
      const bool is_small = own < kLeastSpanInBounds * bound_.value;
      level.bound = is_small ? std::min(share * own, bound_.value) : bound_.value;
      count += is_small && own > 0 ? 1 : 0;
    }
    note_tighter(fmt::format("{} of {} indices along axis {}: each has a bound from its own range",
                             count, levels.size(), axis));
  }

  const Request& request_;
  Element element_;
  Type type_;
  const Profile& profile_;
  const ProbeNumbers& numbers_;
  Decision decision_;
  Bound& bound_;
  bool has_plateau_ = false;
};

}  // namespace

MissingValues Decision::exact_values(Type type) const {
  MissingValues exact = missing;
  if (bound.kind == BoundKind::kLossless) {
    // Every value comes back anyway, and only those that were declared gain from a mask.
    for (const uint64_t bits : undeclared) std::erase(exact.fills, bits);
    return {exact.fills.size() <= kMaxFills ? exact.fills : std::vector<uint64_t>()};
  }
  std::ranges::copy(marks, std::back_inserter(exact.fills));
  if (rare_sign == 0) return exact;
  exact.valid = range;
  if (rare_sign > 0) exact.valid->highest = 0;
  // A float's -0 is a zero too.
  if (rare_sign < 0) exact.valid->lowest = *Element{type}.bits_of(-0.0L);
  return exact;
}

bool Decision::codes_like(const Decision& other) const {
  const auto orders = [](const Decision& one) {
    return std::tuple(one.bound.kind, one.bound.value, one.speed, one.missing, one.marks,
                      one.order.has_value(), one.lean);
  };
  const auto is_plain = [](const Decision& one) {
    return one.rare_sign == 0 && one.levels.empty() && one.small_levels.empty();
  };
  return orders(*this) == orders(other) && is_plain(*this) && is_plain(other);
}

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
                    .keep_zeros = request.keep_zeros && !request.bound_only,
                    .keep_extremes = declared.states_extremes && !request.bound_only};
  if (request.bound.kind != BoundKind::kLossless) decision.why_exact = why_exact(request, shape);
  const Bound granted = decision.why_exact.empty() ? request.bound : Bound{};
  decision.bound = in_stored_units(granted, declared.packing, element);
  if (granted.value > 0) decision.level_axis = request.per_axis;
  if (declared.blank) add_fill(decision.missing.fills, element, *declared.blank);
  decision.marks = marks_for(request, decision, element, {});
  decision.guarantee = {granted,
                        0,
                        {},
                        decision.level_axis,
                        declared.earlier_loss,
                        declared_exact(request, decision, element.type, {})};
  return decision;
}

Decision decide(const Request& request, Element element, const Dims& shape,
                const Profile& profile) {
  return Decider(request, element, shape, profile).run();
}

std::optional<Decision> decide_for_search(const Request& request, Element element,
                                          const Dims& shape, const Profile& profile, double psnr) {
  if (request.bound_only || !profile.range) return std::nullopt;
  const auto with_share = [&](double share) {
    return Decider(request, element, shape, profile).run(std::min(share, 0.5));
  };
  // Errors that are spread evenly up to this bound have that mean square.
  const double rmse_share = std::pow(10, -psnr / 20);
  const Decision alike = with_share(std::sqrt(3) * rmse_share);
  const bool is_harmed = !alike.guarantee.tightened.empty() || !alike.why_exact.empty() ||
                         (alike.may_drift && alike.of_counts);
  return is_harmed ? std::optional(with_share(rmse_share)) : std::nullopt;
}

Decision with_order_by_bound(Decision decision, double least_step) {
  constexpr double kUnderHalf = 0.499;
  decision.order.reset();
  decision.speed = Speed::kDefault;
  decision.bound.value = std::min(decision.bound.value, kUnderHalf * least_step);
  return decision;
}

void lower_bound_for_mean(Decision& decision, Type type, double factor) {
  const double lower = factor * decision.bound.value;
  const double bound = decision.bound.value = is_float(type) ? lower : std::floor(lower);
  const auto cap = [&](std::vector<Level>& levels) {
    for (Level& level : levels) level.bound = std::min(level.bound, bound);
  };
  cap(decision.levels);
  for (auto& [axis, levels] : decision.small_levels) cap(levels);
  std::vector<std::string>& tightened = decision.guarantee.tightened;
  if (!tightened.empty() && tightened.back().starts_with(kMeanKept)) return;
  tightened.push_back(fmt::format("{}{}: a looser bound would shift it", kMeanKept,
                                  decision.of_counts ? " count" : ""));
}

ProfileTerms profile_terms(const Request& request, const Decision& decision, const Dims& shape) {
  ProfileTerms terms{decision.missing,
                     {},
                     decision.level_axis && decision.bound.is_searched(),
                     request.bound_only};
  // More are declared only of values that stay exact.
  terms.missing.fills.resize(std::min<size_t>(terms.missing.fills.size(), kMaxFills));
  if (decision.level_axis) terms.level_axes = {*decision.level_axis};
  if (request.bound_only || decision.bound.kind == BoundKind::kPointwise) return terms;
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
  return !request.declared.earlier_loss &&
         (kind == BoundKind::kPointwise || (kind == BoundKind::kAbs && !request.declared.packing));
}

Guarantee settled_guarantee(const Decision& decision, Element element, const CodecReport& report) {
  Guarantee result = decision.guarantee;
  result.error_limit = std::min(report.error_limit, DBL_MAX);
  if (decision.bound.is_searched() && std::isfinite(report.psnr)) result.psnr = report.psnr;
  result.unchanged = report.unchanged && result.bound.value > 0;
  if (result.unchanged && decision.why_exact.empty()) {
    const bool no_room = report.error_limit < (element.kind() == 'f' ? DBL_TRUE_MIN : 1) &&
                         result.bound.kind != BoundKind::kPointwise;
    std::erase_if(result.kept_exact, [](auto& text) { return !text.ends_with("sentinel"); });
    result.kept_exact.emplace(result.kept_exact.begin(),
                              no_room ? "all values: the bound leaves no room for change"
                                      : "all values: that costs little or nothing more");
  }
  if (result.total_loss) {
    result.total_loss = total_of(*result.total_loss, result.own_loss(element),
                                 magnitude_of(element.type, decision.range));
  }
  return result;
}

}  // namespace cubelet
