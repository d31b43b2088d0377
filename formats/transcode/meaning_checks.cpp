#include "formats/transcode/meaning_checks.hpp"

#include <fmt/format.h>

#include <cfloat>
#include <cmath>

#include "formats/io/failure.hpp"
#include "formats/transcode/bound_warnings.hpp"
#include "formats/transcode/lossless_choice.hpp"
#include "pipeline/profile.hpp"
#include "pipeline/range_bound.hpp"

namespace cubelet::formats {
namespace {

using pipeline::Profile;

// Ends an attempt whose settings no longer stand.
struct StartAgain : Error {
  StartAgain() : Error(Fault::kStopped, "the values need other settings") {}
};

class ProfiledReader final : public ArrayReader {
 public:
  // With `gives_up_early`, it throws StartAgain once the values so far show a sentinel.
  ProfiledReader(ArrayReader& values, Dims chunk, Profile& profile, bool gives_up_early)
      : values_(values), chunk_(std::move(chunk)), profile_(&profile), early_(gives_up_early) {}

  [[nodiscard]] Dims chunk() const override { return chunk_; }
  [[nodiscard]] bool has_holes() const override { return values_.has_holes(); }
  [[nodiscard]] bool holds_data(const Slab& slab) const override {
    return values_.holds_data(slab);
  }
  void read(const Slab& slab, const Strided& values) override {
    values_.read(slab, values);
    if (profile_ == nullptr) return;
    profile_->add(slab, values);
    look_for_sentinels();
  }
  [[nodiscard]] const Profile* profile() const override { return profile_; }
  void add_findings(ByteSpan findings) override {
    profile_->add_findings(findings);
    look_for_sentinels();
  }

  // Later passes read the same values.
  void end_first_pass() { profile_ = nullptr; }

 private:
  void look_for_sentinels() const {
    if (early_ && !profile_->sentinels().first.empty()) throw StartAgain();
  }

  ArrayReader& values_;
  Dims chunk_;
  Profile* profile_;
  bool early_;
};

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

std::string sentinel_text(Element element, const std::vector<uint64_t>& sentinels) {
  std::vector<std::string> numbers;
  for (const uint64_t bits : sentinels) numbers.push_back(pipeline::text_of(element.type, bits));
  return fmt::format("{}", fmt::join(numbers, ", "));
}

class Checks {
 public:
  Checks(const Plan& plan, ArrayReader& values, const Dims& shape, const Codec& codec,
         const BrickChunk& chunk)
      : plan_(plan),
        codec_(codec),
        chunk_(chunk),
        element_(*plan.entry->element),
        values_(values),
        shape_(shape),
        settings_(plan.settings) {}

  std::optional<Checked> run(const Attempt& attempt, const Observer& observer) {
    std::optional<CodecReport> report;
    bool exact = is_lossless();
    while (!exact && !try_once(attempt, report)) {
      settings_.review_first = true;
      exact = !sentinels_.empty() && leaves_no_room();
    }
    if (exact) report = attempt(values_, lossless_settings(), guarantee());
    if (!exact && report && (!report->unchanged || !sentinels_.empty()))
      try_lossless(attempt, report);
    if (!report) return std::nullopt;
    Checked result{settings_, *report, guarantee()};
    settle(*report, result.guarantee);
    const auto warn = [&](const std::string& text) {
      if (!text.empty()) observer.warn(plan_.entry->label() + ": " + text);
    };
    if (!sentinels_.empty()) {
      warn(sentinel_warning(element_, sentinels_));
    }
    for (const std::string& text : earlier_loss_warnings(plan_, result.guarantee)) warn(text);
    if (profile_ && !report->unchanged) warn(erasure_warning(plan_, result.guarantee, *profile_));
    return result;
  }

 private:
  [[nodiscard]] bool is_lossless() const { return settings_.bound.value == 0; }

  [[nodiscard]] Settings lossless_settings() const {
    Settings plain{{}, settings_.fast};
    if (plan_.settings.fills.size() <= kMaxFills) plain.fills = plan_.settings.fills;
    return plain;
  }

  // The coder weighs this for each block by estimates. Here the true sizes decide.
  void try_lossless(const Attempt& attempt, std::optional<CodecReport>& report) {
    const ChunkSamples samples(codec_, values_, element_, shape_, settings_);
    const std::optional<uint64_t> most_bytes =
        lossless_allowance({element_, shape_, chunk_, settings_.bound, settings_.fast,
                            plan_.per_axis.has_value(), *profile_, *report},
                           samples);
    if (!most_bytes) return;
    const double error_limit = report->error_limit;
    report = attempt(values_, lossless_settings(), guarantee());
    if (report && report->encoded_bytes <= *most_bytes) {
      report->error_limit = error_limit;
      report->psnr = HUGE_VAL;
    } else if (!try_once(attempt, report)) {
      throw Failure("{}", kChangedWhileRead);
    }
  }

  // True for a few classes that lie further apart than the bound. They stay exact either way, and
  // sentinels cost less as classes than in a mask.
  [[nodiscard]] bool leaves_no_room() const {
    const auto [kind, value] = settings_.bound;
    if (kind != BoundKind::kAbs && kind != BoundKind::kRel) return false;
    const ValueRange rest = profile_->sentinels().second;
    const Real span = *element_.value_of(rest.highest) - *element_.value_of(rest.lowest);
    return profile_->least_gap() > 2 * value * (kind == BoundKind::kRel ? span : 1);
  }

  // False if it has to be done again.
  bool try_once(const Attempt& attempt, std::optional<CodecReport>& report) {
    std::vector<size_t> axes = axes_to_watch(shape_);
    if (plan_.per_axis) {
      std::erase(axes, *plan_.per_axis);
      axes.insert(axes.begin(), *plan_.per_axis);
    }
    profile_.emplace(element_.type, shape_, settings_, axes,
                     plan_.per_axis && settings_.bound.kind == BoundKind::kPsnr);
    const BoundKind kind = settings_.bound.kind;
    const bool one_pass =
        !settings_.review_first && (kind == BoundKind::kAbs || kind == BoundKind::kPointwise);
    ProfiledReader reader(values_, chunk_to_read(), *profile_, one_pass);
    Settings settings = settings_;
    settings.review = [&] {
      reader.end_first_pass();
      if (adopt_sentinels()) throw StartAgain();
      if (kind != BoundKind::kAbs && kind != BoundKind::kPointwise) profile_->refuse_far_peaks();
      Review review;
      if (plan_.per_axis) review.levels = profile_->levels(*plan_.per_axis);
      if (plan_.meaning.packing) review.slack = plan_.meaning.packing->slack(element_, magnitude());
      return review;
    };
    try {
      report = attempt(reader, settings, guarantee());
      return true;
    } catch (const StartAgain&) {
      return false;
    }
  }

  // The indices of a last axis alternate in a file without chunks, so they are read together.
  [[nodiscard]] Dims chunk_to_read() const {
    Dims chunk = values_.chunk();
    if (plan_.per_axis == shape_.size() - 1 && product(chunk) == 1) chunk.back() = shape_.back();
    return chunk;
  }

  // They are sought once: the rule is not applied again to what is left.
  bool adopt_sentinels() {
    if (!sentinels_.empty()) return false;
    sentinels_ = formats::adopt_sentinels(*profile_, element_, settings_);
    return !sentinels_.empty();
  }

  [[nodiscard]] Real magnitude() const {
    const ValueRange range = (profile_ ? profile_->range() : std::nullopt).value_or(ValueRange{});
    return std::max(-*element_.value_of(range.lowest), *element_.value_of(range.highest));
  }

  void list_sentinels(std::vector<std::string>& exact) const {
    if (!sentinels_.empty())
      exact.push_back(sentinel_text(element_, sentinels_) + ": undeclared sentinel");
  }

  // Until the values have been seen, zeros are taken to be among them.
  [[nodiscard]] bool keeps_zeros() const {
    if (!settings_.keep_zeros) return false;
    if (plan_.meaning.packing && plan_.meaning.packing->offset != 0) {
      return plan_.packed_zero.has_value();
    }
    const std::optional<ValueRange> range = profile_->range();
    if (!range) return true;
    const Real lowest = *element_.value_of(range->lowest);
    return lowest == 0 ||
           (element_.kind() == 'f' && lowest < 0 && *element_.value_of(range->highest) >= 0);
  }

  [[nodiscard]] Guarantee guarantee() const {
    Guarantee result{plan_.bound, 0, {}};
    result.per_axis = plan_.per_axis;
    result.total_loss = plan_.meaning.earlier_loss;
    std::vector<std::string>& exact = result.kept_exact;
    if (!plan_.why_exact.empty()) exact.push_back("all values: " + plan_.why_exact);
    if (is_lossless()) return result;
    if (keeps_zeros()) exact.emplace_back("zeros");
    if (!plan_.meaning.fills.empty()) exact.emplace_back("missing values");
    if (plan_.settings.valid) exact.emplace_back("values outside the valid range");
    list_sentinels(exact);
    if (settings_.keep_extremes) exact.emplace_back("the extremes: actual_range");
    return result;
  }

  [[nodiscard]] std::string why_unchanged(const CodecReport& report) const {
    const bool no_room = report.error_limit < (element_.kind() == 'f' ? DBL_TRUE_MIN : 1) &&
                         plan_.bound.kind != BoundKind::kPointwise;
    return no_room ? "all values: the bound leaves no room for change"
                   : "all values: that costs little or nothing more";
  }

  void settle(const CodecReport& report, Guarantee& result) const {
    result.error_limit = std::min(report.error_limit, DBL_MAX);
    const bool measured =
        result.bound.kind == BoundKind::kPsnr || result.bound.kind == BoundKind::kRatio;
    if (measured && std::isfinite(report.psnr)) result.psnr = report.psnr;
    result.unchanged = report.unchanged && !is_lossless();
    if (result.unchanged) {
      result.kept_exact = {why_unchanged(report)};
      list_sentinels(result.kept_exact);
    }
    if (result.total_loss) {
      result.total_loss = sum_of(*result.total_loss, result.own_loss(element_), magnitude());
    }
  }

  const Plan& plan_;
  const Codec& codec_;
  const BrickChunk& chunk_;
  Element element_;
  ArrayReader& values_;
  const Dims& shape_;
  Settings settings_;
  std::optional<Profile> profile_;
  std::vector<uint64_t> sentinels_;
};

}  // namespace

std::vector<uint64_t> adopt_sentinels(const Profile& profile, Element element, Settings& settings) {
  const auto [found, rest] = profile.sentinels();
  std::vector<uint64_t> sentinels;
  for (const uint64_t bits : found) h5::add_fill(sentinels, element, *element.value_of(bits) + 0);
  if (settings.fills.size() + sentinels.size() <= kMaxFills) {
    settings.fills.insert(settings.fills.end(), sentinels.begin(), sentinels.end());
  } else {
    settings.valid = rest;
  }
  return sentinels;
}

std::string sentinel_warning(Element element, const std::vector<uint64_t>& sentinels) {
  return fmt::format(
      "treated as missing, and kept exact: {} (repeated, and further from the other values "
      "than those span); --fill declares such a value",
      sentinel_text(element, sentinels));
}

std::optional<Checked> encode_checked(const Plan& plan, ArrayReader& values, const Dims& shape,
                                      const Codec& codec, const BrickChunk& chunk,
                                      const Attempt& attempt, const Observer& observer) {
  return Checks(plan, values, shape, codec, chunk).run(attempt, observer);
}

}  // namespace cubelet::formats
