// From one scan of an array, and more where it raises a doubt, to its whole profile.
#pragma once

#include "guards/profiler.hpp"

namespace cubelet {

// Adds all of an array's values to a profiler.
using Look = std::function<void(Profiler&)>;

// `scanned` has been shown every value. Sentinels, codes and far values each take a further look.
Profile complete_profile(const Profiler& scanned, const Look& look);
Profile take_profile(Type type, const Dims& shape, ProfileTerms terms, const Look& look);

// As far as a probe tells it, with no levels, and with the probe's own range.
Profile profile_of_probe(Probe probe, const MissingValues& missing);

// The missing values that a profile leaves out, given the declared ones.
MissingValues with_undeclared(MissingValues missing, const Profile& profile);

// Of sentinels, which `option` would declare. Empty if there are none.
std::string sentinel_warning(Type type, const Profile& profile, const char* option);

}  // namespace cubelet
