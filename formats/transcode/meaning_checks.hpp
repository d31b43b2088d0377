// The checks that keep a dataset's meaning while it is encoded. They look at the values as the
// codec reads them, so data that needs none of them is read no more often.
#pragma once

#include "formats/transcode/dataset_plan.hpp"
#include "pipeline/profile.hpp"

namespace cubelet::formats {

// Encodes the values, or returns nothing if it gives up. When a check changes the settings, it is
// called again, perhaps after an exception, and must then drop what it made before. `expected` is
// the guarantee but for its numbers.
using Attempt = std::function<std::optional<CodecReport>(ArrayReader& values, const Settings&,
                                                         const Guarantee& expected)>;

struct Checked {
  Settings settings;  // as they were in the end, with any sentinels
  CodecReport report;
  Guarantee guarantee;
};

// `values` is the plan's dataset, or a sample of it with the same rank. Warnings name the dataset.
// A plan with a `per_axis` needs Settings::level_of.
std::optional<Checked> encode_checked(const Plan& plan, ArrayReader& values, const Dims& shape,
                                      const Codec& codec, const BrickChunk& chunk,
                                      const Attempt& attempt, const Observer& observer);

// Makes the profile's undeclared fill values missing under the settings, and returns their bits.
std::vector<uint64_t> adopt_sentinels(const pipeline::Profile& profile, Element element,
                                      Settings& settings);
std::string sentinel_warning(Element element, const std::vector<uint64_t>& sentinels);

}  // namespace cubelet::formats
