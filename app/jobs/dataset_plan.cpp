#include "app/jobs/dataset_plan.hpp"

#include "app/jobs/examine.hpp"
#include "formats/io/failure.hpp"
#include "formats/loss_record.hpp"

namespace cubelet::app {
namespace {

// Below this, a chunk index and cubelet's attribute take about as much as could be saved.
constexpr uint64_t kTinyBytes = 4096;

struct Pick {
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

std::optional<Pick> pick_for(const Container& input, const Entry& entry,
                             const CompressOptions& options) {
  Pick pick{options.bound.value_or(Bound{})};
  const bool by_default = options.bound && (entry.is_volume() || input.is_bare());
  const bool limited = is_limited(options);
  bool picked = by_default && !limited;
  for (const Pattern& pattern : options.patterns) {
    if (!pattern.matches(entry)) continue;
    picked |= !pattern.optional || !limited;
    pick.matched = true;
    pick.spelled |= pattern.spells(entry);
    if (!pattern.bound && !pattern.optional) continue;
    pick.bound = pattern.bound.value_or(options.bound.value_or(Bound{}));
    pick.giver = &pattern;
    pick.own_bound = pattern.bound && pattern.spells(entry);
  }
  return picked ? std::optional(pick) : std::nullopt;
}

// True where other programs have written through the filter, and much of it had to stay exact.
bool can_shrink_further(const Container& input, const Entry& entry) {
  constexpr uint64_t kLeastShare = 4;
  if (input.ending().seal == SealState::kIntact) return false;
  const Survey found = survey_of(input, entry);
  return found.damage.empty() && kLeastShare * found.unshrunk_bytes > found.stored_bytes;
}

// Empty if the dataset can be compressed.
std::string why_copied(const Container& input, const Entry& entry, const Pick& pick, Plan& plan) {
  if (entry.compressed && (pick.bound.value == 0 || !can_shrink_further(input, entry))) {
    return "already compressed";
  }
  if (!entry.element) {
    if (!pick.spelled) return "not plain numbers";
    throw Failure(
        "it holds no plain integers or floats, and cannot be compressed to an error bound; choose "
        "a numeric dataset");
  }
  if (!entry.missing_filter.empty()) return "filter " + entry.missing_filter + " is not installed";
  if (entry.indirect && !pick.matched) return "its values lie elsewhere";
  if (entry.rank() == 0) return "tiny";
  if (entry.size_bytes() == 0) return "empty";
  if (input.is_bare()) return {};
  if (entry.size_bytes() < kTinyBytes && !pick.spelled) return "tiny";
  const Footprint stored = input.footprint(entry);
  if (!entry.indirect && stored.stored_bytes == 0) return "never written";
  plan.blank_bits = stored.blank_bits;
  const uint64_t cost = kRecordBytes + (stored.chunk.empty() ? kIndexBytes : 0);
  if (!pick.spelled && !entry.indirect)
    plan.most_brick_bytes = std::max(stored.stored_bytes, cost) - cost;
  return stored.too_sparse ? "too sparse" : "";
}

// One column or a few, as of ids, offsets and the corners of cells.
bool is_list(const Entry& entry, const Declared& declared) {
  constexpr uint64_t kMostColumns = 32;
  return entry.element->kind() != 'f' && !declared.packing && entry.rank() < 3 &&
         (entry.rank() == 1 || entry.shape.back() <= kMostColumns);
}

std::string why_exact(const Container& input, const Entry& entry, const Pick& pick,
                      const CompressOptions& options, const Declared& declared, bool bound_only) {
  if (options.by_rank && !pick.matched && !entry.is_volume()) return kRankTooLow;
  if (entry.why_no_bound != nullptr) return entry.why_no_bound;
  // One place is kept for the value of unwritten chunks.
  if (declared.fills.size() >= kMaxFills) return "too many missing values are declared";
  if (pick.own_bound && (bound_only || !declared.why_exact.starts_with(kStatedPrecision)))
    return {};
  if (bound_only && declared.why_exact != kUnsignedInSigned) return {};
  // A peak sets the range of a spectrum, and most of its values would then lose their phase.
  const bool by_range = pick.bound.kind == BoundKind::kRel || pick.bound.kind == BoundKind::kPsnr;
  if (by_range && !pick.matched && !input.is_bare() && entry.element->complex) {
    return "complex values take a bound from their range only if -d picks them";
  }
  if (declared.why_exact.empty() && !pick.spelled && !input.is_bare() && is_list(entry, declared)) {
    return "a list of integers, which are seldom measurements";
  }
  return declared.why_exact;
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

Request request_for(const Container& input, const Entry& entry, const Pick& pick,
                    const CompressOptions& options, AxisChoice& axes) {
  const Element element = *entry.element;
  const Pattern own = pick.giver != nullptr ? *pick.giver : Pattern{};
  Declared declared = input.declared(entry);
  const Record record = input.record(entry).value_or(Record{});
  for (const uint64_t bits : record.missing.fills) {
    if (const auto fill = element.value_of(bits)) add_fill(declared.fills, element, *fill);
  }
  for (const Real fill : options.fills) add_fill(declared.fills, element, fill);
  for (const Real fill : own.fills) add_fill(declared.fills, element, fill);
  const bool bound_only = own.bound_only.value_or(options.bound_only);
  declared.why_exact = why_exact(input, entry, pick, options, declared, bound_only);
  return {pick.bound,
          own.speed.value_or(options.speed),
          std::move(declared),
          own.keep_zeros.value_or(options.keep_zeros),
          axes.of(entry, pick.bound, own.per_axis ? own.per_axis : options.per_axis),
          options.brick,
          own.access.value_or(options.access),
          bound_only,
          pick.own_bound};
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

std::vector<Plan> plan_file(const Container& input, const CompressOptions& options,
                            const Observer& observer) {
  if (input.is_encoded()) throw Failure("{}", kEncodedAlready);
  select(options.patterns, input.entries());  // refuses a pattern that matches nothing
  std::vector<Plan> plans;
  AxisChoice axes;
  for (const Entry& entry : input.entries()) {
    if (!entry.missing_filter.empty()) {
      observer.warn(fmt::format(
          "{} is copied as it is, since its filter {} is not installed (see HDF5_PLUGIN_PATH)",
          entry.label(), entry.missing_filter));
    }
    const auto pick = pick_for(input, entry, options);
    if (!pick && !entry.compressed) continue;
    within(entry.label(), [&] {
      Plan& plan = plans.emplace_back();
      plan.entry = &entry;
      plan.is_portable = options.portable;
      if (options.portable && entry.compressed) {
        throw Failure("it needs cubelet's plugin; decompress the file before you make it portable");
      }
      plan.note = why_copied(input, entry, pick.value_or(Pick{}), plan);
      plan.compress = plan.note.empty();
      if (!plan.compress) return;
      plan.request = request_for(input, entry, *pick, options, axes);
      const std::string why = decide(plan.request, *entry.element, entry.shape).why_exact;
      if (!why.empty()) plan.note = "kept exact: " + why;
    });
  }
  axes.report(observer);
  return plans;
}

OpenDataset::OpenDataset(const Container& input, const Plan& plan, const Codec& codec)
    : reader(input.reader(*plan.entry, codec)),
      chunk(codec.choose_chunk(*reader, *plan.entry->element, plan.entry->shape, plan.request)),
      request(plan.request) {
  if (reader->has_holes()) request.declared.blank = plan.entry->element->value_of(plan.blank_bits);
  request.declared.earlier_loss = confirmed_loss(input, *plan.entry, *reader);
}

FileOutcome outcome_before(const Container& input, const CompressOptions& options,
                           const std::vector<Plan>& plans) {
  FileOutcome outcome;
  const bool by_pattern = !options.bound || is_limited(options);
  auto plan = plans.begin();
  for (const Entry& entry : input.entries()) {
    if (plan != plans.end() && plan->entry == &entry) {
      outcome.datasets.emplace_back(entry).note = (plan++)->note;
    } else if (!entry.element) {
      outcome.passed_over.emplace_back(entry).note = "not plain numbers";
    } else {
      outcome.passed_over.emplace_back(entry).note =
          by_pattern ? "no pattern picks it" : kRankTooLow;
    }
  }
  return outcome;
}

void warn_of_file(const FileOutcome& outcome, const Observer& observer) {
  if (std::ranges::none_of(outcome.datasets, &DatasetOutcome::coded)) {
    const bool is_empty = outcome.datasets.empty() && outcome.passed_over.empty();
    observer.warn("nothing to compress, so the file is copied: " +
                  (is_empty ? "it holds no array of a kind that cubelet reads"
                            : why_nothing(outcome.datasets)));
  }
}

}  // namespace cubelet::app
