#include "formats/transcode/dataset_plan.hpp"

#include "formats/hdf5/chunks.hpp"
#include "formats/hdf5/conventions.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/words.hpp"
#include "formats/transcode/examine.hpp"

namespace cubelet::formats {
namespace {

// Below this, a chunk index and cubelet's attribute take about as much as could be saved.
constexpr uint64_t kTinyBytes = 4096;

struct Request {
  Bound bound;
  bool matched = false;            // by a pattern
  bool spelled = false;            // by a pattern that is its very name
  bool own_bound = false;          // from such a pattern
  const Pattern* giver = nullptr;  // of the bound
};

bool is_limited(const CompressOptions& options) {
  return std::ranges::any_of(
      options.patterns, [](const Pattern& pattern) { return !pattern.bound && !pattern.optional; });
}

std::optional<Request> request_for(const Input& input, const Entry& entry,
                                   const CompressOptions& options) {
  Request request{options.bound.value_or(Bound{})};
  const bool by_default = options.bound && (entry.rank() >= 3 || input.hdf5() == nullptr);
  const bool limited = is_limited(options);
  bool picked = by_default && !limited;
  for (const Pattern& pattern : options.patterns) {
    if (!pattern.matches(entry)) continue;
    picked |= !pattern.optional || !limited;
    request.matched = true;
    request.spelled |= pattern.spells(entry);
    if (!pattern.bound && !pattern.optional) continue;
    request.bound = pattern.bound.value_or(options.bound.value_or(Bound{}));
    request.giver = &pattern;
    request.own_bound = pattern.bound && pattern.spells(entry);
  }
  return picked ? std::optional(request) : std::nullopt;
}

// True where other programs have written through the filter, and much of it had to stay exact.
bool can_shrink_further(const Input& input, const Entry& entry) {
  constexpr uint64_t kLeastShare = 4;
  if (seal_state(input) == SealState::kIntact) return false;
  const Survey found = survey(input, entry);
  return found.damage.empty() && kLeastShare * found.unshrunk_bytes > found.stored_bytes;
}

// Empty if the dataset can be compressed.
std::string why_copied(const Input& input, const Entry& entry, const Request& request) {
  if (entry.compressed && (request.bound.value == 0 || !can_shrink_further(input, entry))) {
    return "already compressed";
  }
  if (!entry.element) {
    if (!request.spelled) return "not plain numbers";
    throw Failure(
        "it holds no plain integers or floats, and cannot be compressed to an error bound; choose "
        "a numeric dataset");
  }
  if (!entry.missing_filter.empty()) return "filter " + entry.missing_filter + " is not installed";
  if (entry.indirect && !request.matched) return "its values lie elsewhere";
  if (entry.rank() == 0) return "tiny";
  if (entry.size_bytes() == 0) return "empty";
  if (input.hdf5() == nullptr) return {};
  if (entry.size_bytes() < kTinyBytes && !request.spelled) return "tiny";
  const h5::Dataset dataset = input.hdf5()->dataset(*entry.object);
  if (!entry.indirect && dataset.stored_bytes() == 0) return "never written";
  return h5::too_sparse(dataset) ? "too sparse" : "";
}

const char* why_exact(const Input& input, const Request& request, const CompressOptions& options,
                      const Plan& plan) {
  const h5::Meaning& meaning = plan.meaning;
  if (options.by_rank && !request.matched && plan.entry->rank() < 3) {
    return "its rank is below 3; -d picks it";
  }
  // One place is kept for the value of unwritten chunks.
  if (meaning.fills.size() >= kMaxFills) return "too many missing values are declared";
  if (plan.bound.kind == BoundKind::kPointwise && meaning.packing && meaning.packing->offset != 0) {
    return "add_offset gives no pointwise bound a meaning";
  }
  if (plan.per_axis && product(plan.entry->shape) == plan.entry->shape[*plan.per_axis]) {
    return "each index of the --per axis has one value";
  }
  // A peak sets the range of a spectrum, and most of its values would then lose their phase.
  const bool by_range = plan.bound.kind == BoundKind::kRel || plan.bound.kind == BoundKind::kPsnr;
  if (by_range && !request.matched && input.hdf5() != nullptr &&
      plan.entry->element->parts_axis(plan.entry->shape)) {
    return "complex values take a bound from their range only if -d picks them";
  }
  return request.own_bound ? nullptr : meaning.exact;
}

Bound in_stored_units(Bound bound, const std::optional<Packing>& packing, Element element) {
  if (packing && bound.kind == BoundKind::kAbs) bound.value = packing->stored_bound(bound.value);
  if (packing && bound.kind == BoundKind::kPointwise) {
    bound.value = packing->stored_fraction(element, bound.value);
  }
  return bound;
}

// Remembers the datasets that lack the axis of --per.
class AxisChoice {
 public:
  std::optional<size_t> of(const Entry& entry, Bound bound, std::optional<int64_t> asked) {
    if (!asked || (bound.kind != BoundKind::kRel && bound.kind != BoundKind::kPsnr)) return {};
    const int64_t rank = std::ssize(entry.own_shape());
    if (*asked >= -rank && *asked < rank) {
      any_has_it_ = true;
      return *asked < 0 ? *asked + rank : *asked;
    }
    lacking_.push_back(
        fmt::format("{}: --per {} names none of its {} axes", entry.label(), *asked, rank));
    return {};
  }

  void report(const Observer& observer) const {
    if (!any_has_it_ && !lacking_.empty()) {
      throw Failure("{}; they count from 0, or back from -1", lacking_.front());
    }
    for (const std::string& text : lacking_) observer.warn(text + ", so it has one range");
  }

 private:
  bool any_has_it_ = false;
  std::vector<std::string> lacking_;
};

void settle_bound(const Input& input, const Request& request, const CompressOptions& options,
                  AxisChoice& axes, Plan& plan) {
  const Entry& entry = *plan.entry;
  const Element element = *entry.element;
  const Pattern own = request.giver != nullptr ? *request.giver : Pattern{};
  h5::Meaning& meaning = plan.meaning;
  if (const h5::Source* source = input.hdf5()) {
    meaning = input.conventions().meaning_of(*entry.object, source->dataset(*entry.object));
  }
  if (entry.compressed) {
    for (const uint64_t bits : input.fills(entry)) {
      if (const auto fill = element.value_of(bits)) h5::add_fill(meaning.fills, element, *fill);
    }
  }
  for (const Real fill : options.fills) h5::add_fill(meaning.fills, element, fill);
  for (const Real fill : own.fills) h5::add_fill(meaning.fills, element, fill);
  plan.bound = request.bound;
  plan.access = own.access.value_or(options.access);
  plan.per_axis = axes.of(entry, plan.bound, own.per_axis ? own.per_axis : options.per_axis);

  const char* exact = why_exact(input, request, options, plan);
  if (exact != nullptr && plan.bound.kind != BoundKind::kLossless) {
    plan.bound = {};
    plan.why_exact = exact;
    plan.note = fmt::format("kept exact: {}", exact);
  }
  if (plan.bound.value == 0) plan.per_axis.reset();

  Settings& settings = plan.settings;
  settings.bound = in_stored_units(plan.bound, meaning.packing, element);
  settings.fast = options.fast;
  settings.fills = meaning.fills;
  settings.valid = meaning.valid;
  settings.keep_zeros = own.keep_zeros.value_or(options.keep_zeros);
  // As above, one place is kept.
  if (settings.keep_zeros && meaning.stored_zero && settings.fills.size() + 1 < kMaxFills) {
    h5::add_fill(settings.fills, element, *meaning.stored_zero);
    if (settings.fills.size() > meaning.fills.size()) plan.packed_zero = settings.fills.back();
  }
  settings.keep_extremes = meaning.states_extremes;
  // What unpacking adds to an error depends on how large the values are.
  settings.review_first = meaning.packing && plan.bound.kind == BoundKind::kAbs;
}

std::string why_nothing(const std::vector<DatasetOutcome>& datasets) {
  constexpr size_t kMostNamed = 3;
  if (datasets.empty()) return "it has no dataset of rank 3 or more; -d picks those of any rank";
  std::string text;
  for (size_t i = 0; i < std::min(datasets.size(), kMostNamed); ++i) {
    text += fmt::format("{}{} ({})", i > 0 ? ", " : "", datasets[i].name, datasets[i].note);
  }
  if (datasets.size() > kMostNamed)
    text += fmt::format(" and {} more", datasets.size() - kMostNamed);
  const auto grew = [](const DatasetOutcome& dataset) { return dataset.note == kWouldNotShrink; };
  return std::ranges::any_of(datasets, grew) ? text + "; a looser bound may help" : text;
}

}  // namespace

std::vector<Plan> plan_file(const Input& input, const CompressOptions& options,
                            const Observer& observer) {
  if (input.is_encoded())
    throw Failure("holds an array that is encoded already; decompress it first");
  select(options.patterns, input.entries());  // refuses a pattern that matches nothing
  std::vector<Plan> plans;
  AxisChoice axes;
  for (const Entry& entry : input.entries()) {
    if (!entry.missing_filter.empty()) {
      observer.warn(fmt::format(
          "{} is copied as it is, since its filter {} is not installed (see HDF5_PLUGIN_PATH)",
          entry.label(), entry.missing_filter));
    }
    const auto request = request_for(input, entry, options);
    if (!request && !entry.compressed) continue;
    within(entry.label(), [&] {
      const h5::Lock lock;
      Plan& plan = plans.emplace_back();
      plan.entry = &entry;
      plan.note = why_copied(input, entry, request.value_or(Request{}));
      plan.compress = plan.note.empty();
      if (!plan.compress) return;
      plan.even_if_larger = request->spelled || entry.indirect || input.hdf5() == nullptr;
      settle_bound(input, *request, options, axes, plan);
    });
  }
  axes.report(observer);
  return plans;
}

Plan with_abs_bound(Plan plan, double bound) {
  plan.bound = bound > 0 ? Bound{BoundKind::kAbs, bound} : Bound{};
  plan.per_axis.reset();
  plan.settings.bound = in_stored_units(plan.bound, plan.meaning.packing, *plan.entry->element);
  plan.settings.review_first = plan.meaning.packing && bound > 0;
  return plan;
}

// Errors are measured by brick, so a PSNR by level needs bricks that lie in one level.
ChunkWishes wishes_of(const Plan& plan, const Dims& brick) {
  return {brick, plan.access, plan.per_axis, plan.per_axis && plan.bound.kind != BoundKind::kRel};
}

LevelOf level_finder(Fold fold, size_t axis) {
  return [axis, fold = std::move(fold)](uint64_t volume, uint64_t z) -> size_t {
    const Slab place = fold.hull({{volume, z, 0, 0}, {1, 1, 1, 1}});
    return place.empty() ? 0 : place.start[axis];  // a folded brick can reach past the array
  };
}

std::vector<uint64_t> fills_with_blank(const Input& input, const Plan& plan,
                                       const ArrayReader& values) {
  std::vector<uint64_t> fills = plan.settings.fills;
  if (!values.has_holes()) return fills;
  const Element element = *plan.entry->element;
  const auto blank = element.value_of(input.hdf5()->dataset(*plan.entry->object).blank_bits());
  if (blank) h5::add_fill(fills, element, *blank);
  return fills;
}

uint64_t most_brick_bytes(const Input& input, const Plan& plan) {
  if (plan.even_if_larger) return UINT64_MAX;
  const h5::Lock lock;
  const h5::Dataset original = input.hdf5()->dataset(*plan.entry->object);
  const uint64_t cost = kRecordBytes + (original.storage.layout == H5D_CHUNKED ? 0 : kIndexBytes);
  return std::max(original.stored_bytes(), cost) - cost;
}

Outcome outcome_before(const Input& input, const CompressOptions& options,
                       const std::vector<Plan>& plans) {
  Outcome outcome;
  const bool by_pattern = !options.bound || is_limited(options);
  auto plan = plans.begin();
  for (const Entry& entry : input.entries()) {
    if (plan != plans.end() && plan->entry == &entry) {
      outcome.datasets.emplace_back(entry).note = (plan++)->note;
    } else if (!entry.element) {
      outcome.passed_over.emplace_back(entry).note = "not plain numbers";
    } else {
      outcome.passed_over.emplace_back(entry).note =
          by_pattern ? "no pattern picks it" : "its rank is below 3; -d picks it";
    }
  }
  return outcome;
}

void warn_of_file(const Outcome& outcome, const Observer& observer) {
  if (std::ranges::none_of(outcome.datasets, &DatasetOutcome::coded)) {
    observer.warn("nothing to compress, so the file is copied: " + why_nothing(outcome.datasets));
  }
}

}  // namespace cubelet::formats
