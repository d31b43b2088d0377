// From what is asked and what the values are like, to what the coder does. All of this is pure.
#pragma once

#include "guards/profile.hpp"

namespace cubelet {

struct Decision {
  Bound bound{};  // in stored units. It is rel only before the profile is known
  Speed speed = Speed::kDefault;
  MissingValues missing{};  // with the two below, and the value of unwritten parts
  std::vector<uint64_t> sentinels{};
  std::optional<uint64_t> packed_zero{};  // the bits of the stored value that unpacks to 0
  bool keep_zeros = true;
  bool keep_extremes = false;
  std::optional<size_t> level_axis{};
  std::vector<Level> levels{};  // along that axis
  ValueRange range{};           // these two are for a search
  uint64_t present_count = 0;
  std::string why_exact{};  // if a bound was asked for, and is not given
  Guarantee guarantee{};    // but for the numbers that only encoding tells
};

// The one check of a request's arguments. Throws Error (kInvalidArgument).
void check_request(const Request& request, Type type);

// What can be said before any value is seen.
Decision decide(const Request& request, Element element, const Dims& shape);
// Throws Error (kSentinel) for a bound by the range that far values would make meaningless.
Decision decide(const Request& request, Element element, const Dims& shape, const Profile& profile);

// Of a decision that was made before any value was seen.
ProfileTerms profile_terms(const Decision& decision, const Dims& shape);
// True if it stands for any values that have no sentinels.
bool stands_without_profile(const Request& request, const Decision& decision);

// With the numbers, and the loss of earlier trips.
Guarantee settled_guarantee(const Decision& decision, Element element, const CodecReport& report);

// All that the path has found out about an array.
struct EncodeReport : CodecReport {
  Profile profile;  // empty if the values had to stay exact
  Decision decision;
  Guarantee guarantee;
};

}  // namespace cubelet
