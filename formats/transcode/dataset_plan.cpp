#include "formats/transcode/dataset_plan.hpp"

#include <cmath>

#include "formats/hdf5/chunks.hpp"
#include "formats/hdf5/conventions.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::formats {
namespace {

// Below this, a chunk index and cubelet's attribute take about as much as could be saved.
constexpr uint64_t kTinyBytes = 4096;

struct Request {
  Bound bound;
  bool matched = false;    // by a pattern
  bool spelled = false;    // by a pattern that is its very name
  bool own_bound = false;  // from such a pattern
};

std::optional<Request> request_for(const Input& input, const Entry& entry,
                                   const CompressOptions& options) {
  Request request{options.bound.value_or(Bound{})};
  bool by_default = options.bound && (entry.shape.size() >= 3 || input.hdf5() == nullptr);
  for (const Pattern& pattern : options.patterns) {
    by_default = by_default && pattern.bound;
    if (!pattern.matches(entry)) continue;
    request.matched = true;
    request.spelled |= pattern.spells(entry);
    if (!pattern.bound) continue;
    request.bound = *pattern.bound;
    request.own_bound = pattern.spells(entry);
  }
  return request.matched || by_default ? std::optional(request) : std::nullopt;
}

// Empty if the dataset can be compressed.
std::string why_copied(const Input& input, const Entry& entry, const Request& request) {
  if (entry.compressed) return "already compressed";
  if (!entry.element) {
    if (!request.spelled) return "not plain numbers";
    throw Failure(
        "it holds no plain integers or floats, and cannot be compressed to an error bound; choose "
        "a numeric dataset");
  }
  if (!entry.missing_filter.empty()) return "filter " + entry.missing_filter + " is not installed";
  if (entry.indirect && !request.matched) return "its values lie elsewhere";
  if (entry.shape.empty() || entry.size_bytes() == 0) return entry.shape.empty() ? "tiny" : "empty";
  if (input.hdf5() == nullptr) return {};
  if (entry.size_bytes() < kTinyBytes && !request.spelled) return "tiny";
  const h5::Dataset dataset = input.hdf5()->dataset(*entry.object);
  if (!entry.indirect && dataset.stored_bytes() == 0) return "never written";
  return h5::too_sparse(dataset) ? "too sparse" : "";
}

// Rounded toward zero, so that the bound holds in physical units too.
double in_stored_units(double bound, Real scale) {
  const auto quotient =
      static_cast<double>(std::min<Real>(bound / scale, std::numeric_limits<double>::max()));
  return std::fma(quotient, scale, -static_cast<Real>(bound)) > 0 ? std::nextafter(quotient, 0)
                                                                  : quotient;
}

void settle_bound(const Input& input, const Request& request, const CompressOptions& options,
                  Plan& plan) {
  const Entry& entry = *plan.entry;
  h5::Meaning meaning;
  if (const h5::Source* source = input.hdf5()) {
    meaning = input.conventions().meaning_of(*entry.object, source->dataset(*entry.object));
  }
  for (const Real fill : options.fills) h5::add_fill(meaning.fills, *entry.element, fill);
  plan.fills = meaning.fills;
  plan.bound = request.bound;

  const char* exact = request.own_bound ? nullptr : meaning.exact;
  if (plan.bound.kind == BoundKind::kPointwise && meaning.has_offset) {
    exact = "add_offset gives no pointwise bound a meaning";
  }
  // One place is kept for the value of unwritten chunks.
  if (plan.fills.size() >= kMaxFills) exact = "too many missing values are declared";
  if (exact != nullptr && plan.bound.kind != BoundKind::kLossless) {
    plan.bound = {};
    plan.note = fmt::format("kept exact: {}", exact);
  }
  const bool physical = plan.bound.kind == BoundKind::kAbs && meaning.scale;
  plan.stored_value =
      physical ? in_stored_units(plan.bound.value, *meaning.scale) : plan.bound.value;
}

}  // namespace

std::vector<Plan> plan_file(const Input& input, const CompressOptions& options,
                            const Observer& observer) {
  select(options.patterns, input.entries());  // refuses a pattern that matches nothing
  std::vector<Plan> plans;
  for (const Entry& entry : input.entries()) {
    if (!entry.missing_filter.empty()) {
      observer.warn(fmt::format(
          "{} is copied as it is, since its filter {} is not installed (see HDF5_PLUGIN_PATH)",
          entry.label(), entry.missing_filter));
    }
    const auto request = request_for(input, entry, options);
    if (!request && !entry.compressed) continue;
    within(entry.label(), [&] {
      Plan& plan = plans.emplace_back();
      plan.entry = &entry;
      plan.note = why_copied(input, entry, request.value_or(Request{}));
      plan.compress = plan.note.empty();
      if (!plan.compress) return;
      plan.even_if_larger = request->spelled || entry.indirect || input.hdf5() == nullptr;
      settle_bound(input, *request, options, plan);
    });
  }
  return plans;
}

}  // namespace cubelet::formats
