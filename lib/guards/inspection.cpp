#include "guards/inspection.hpp"

#include "guards/far_values.hpp"
#include "guards/marks.hpp"
#include "guards/range_bound.hpp"

namespace cubelet {
namespace {

// Codes that find no room among the fills stay data.
void find_frequent(Profile& profile, const MissingValues& missing) {
  FrequentValues found = frequent_values(profile.numbers);
  found.codes.resize(std::min(found.codes.size(), kMaxFills - missing.fills.size()));
  profile.marks = std::move(found.marks);
  profile.codes = std::move(found.codes);
  if (!profile.codes.empty()) profile.numbers.leave_out({profile.codes});
}

}  // namespace

Profile complete_profile(const Profiler& scanned, const Look& look) {
  Profile profile = scanned.profile();
  ProfileTerms terms = scanned.terms();
  if (terms.ranges_only || !profile.range) return profile;
  const Probe probe = scanned.probe();
  const auto scan_within = [&](std::optional<ValueRange> valid) {
    ProfileTerms own = terms;
    own.ranges_only = true;
    own.missing.valid = valid;
    Profiler profiler(probe.type, probe.places.shape(), own);
    look(profiler);
    return profiler.profile();
  };
  const auto adopt = [&](Profile rest) {
    profile.range = rest.range;
    profile.present_count = rest.present_count;
    profile.levels = std::move(rest.levels);
  };

  terms.missing.add_sentinels(profile.sentinels, *profile.range);
  profile.numbers = {probe, terms.missing};
  find_frequent(profile, terms.missing);
  std::ranges::copy(profile.codes, std::back_inserter(terms.missing.fills));
  if (!profile.sentinels.empty() || !profile.codes.empty()) adopt(scan_within(terms.missing.valid));

  Profile near;
  const auto rest = range_without_far(
      profile.numbers, profile.range.value(),
      [&](ValueRange window) { return (near = scan_within(window)).range.value(); });
  if (!rest) return profile;
  adopt(std::move(near));
  profile.has_far_values = true;
  profile.numbers.leave_out({{}, rest});
  profile.marks = frequent_values(profile.numbers).marks;
  return profile;
}

Profile take_profile(Type type, const Dims& shape, ProfileTerms terms, const Look& look) {
  Profiler profiler(type, shape, std::move(terms));
  look(profiler);
  return complete_profile(profiler, look);
}

Profile profile_of_probe(Probe probe, const MissingValues& missing) {
  Profile profile{.numbers = {std::move(probe), missing}};
  find_frequent(profile, missing);
  const Element element{profile.numbers.probe.type};
  const auto lowest = element.bits_of(profile.numbers.range.lowest);
  const auto highest = element.bits_of(profile.numbers.range.highest);
  if (lowest && highest) profile.range = {*lowest, *highest};
  return profile;
}

MissingValues with_undeclared(MissingValues missing, const Profile& profile) {
  missing.add_sentinels(profile.sentinels, profile.range.value_or(ValueRange{}));
  std::ranges::copy(profile.codes, std::back_inserter(missing.fills));
  if (profile.has_far_values) missing.valid = profile.range;
  return missing;
}

std::string sentinel_warning(Type type, const Profile& profile, const char* option) {
  if (profile.sentinels.empty()) return {};
  return fmt::format(
      "treated as missing, and kept exact: {} (repeated, and further from the other values "
      "than those span); {} declares such a value",
      text_of(type, profile.sentinels), option);
}

}  // namespace cubelet
