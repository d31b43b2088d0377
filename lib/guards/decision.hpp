// From what is asked and what the values are like, to what the coder does. All of this is pure.
#pragma once

#include "guards/naming.hpp"
#include "guards/profile.hpp"

namespace cubelet {

struct Decision {
  Bound bound{};  // in stored units. It is rel only before the profile is known
  Speed speed = Speed::kDefault;
  MissingValues missing{};             // with the undeclared ones, and the value of unwritten parts
  std::vector<uint64_t> undeclared{};  // those among its fills that the profile found
  std::vector<uint64_t> marks{};       // as exact as fills, but they count toward the range
  int rare_sign = 0;                   // -1 or 1 if the values of that sign stay exact
  bool keep_zeros = true;
  bool keep_extremes = false;
  std::optional<Rise> order{};  // which is kept by one lattice for all values
  std::optional<size_t> level_axis{};
  std::vector<Level> levels{};  // along that axis
  // By axis, where some levels are too small for the bound, and have tighter ones.
  std::map<size_t, std::vector<Level>> small_levels{};
  ValueRange range{};  // these two are for a search
  uint64_t present_count = 0;
  bool may_drift = false;   // only a trial can tell
  bool of_counts = false;   // the total matters too
  float lean = 0;           // as in EncodeSettings
  std::string why_exact{};  // if a bound was asked for, and is not given
  Guarantee guarantee{};    // but for the numbers that only encoding tells

  // All that the coder is to keep bit for bit.
  [[nodiscard]] MissingValues exact_values(Type type) const;
  // True if both give the same bricks.
  [[nodiscard]] bool codes_like(const Decision& other) const;
};

// The one check of a request's arguments. Throws Error (kInvalidArgument).
void check_request(const Request& request, Type type);

// What can be said before any value is seen.
Decision decide(const Request& request, Element element, const Dims& shape);
Decision decide(const Request& request, Element element, const Dims& shape, const Profile& profile);
// For a search that comes to this PSNR: a hard bound that is at least as exact, if the guards have
// anything to mend there. Nothing if they have not.
std::optional<Decision> decide_for_search(const Request& request, Element element,
                                          const Dims& shape, const Profile& profile, double psnr);
// For one with an order: a bound that leaves no room to undo a step of this size keeps it too.
Decision with_order_by_bound(Decision decision, double least_step);
// For a decision whose trial has drifted.
void lower_bound_for_mean(Decision& decision, Type type, double factor);

// Of a decision that was made before any value was seen.
ProfileTerms profile_terms(const Request& request, const Decision& decision, const Dims& shape);
// True if it stands for any values that give the guards no cause.
bool stands_without_profile(const Request& request, const Decision& decision);

// With the numbers, and the loss of earlier trips.
Guarantee settled_guarantee(const Decision& decision, Element element, const CodecReport& report);

// All that the path has found out about an array.
struct EncodeReport : CodecReport {
  Profile profile;  // empty if it needed none
  Decision decision;
  Guarantee guarantee;
};

}  // namespace cubelet
