// Small bricks from today's encoder, which between them use every part of the format.
#pragma once

#include <random>
#include <string>

#include "base/bytes.hpp"

namespace conformance {

struct Sample {
  std::string name;
  cubelet::Bytes brick;
};

// The seed sets the noise in their values.
std::vector<Sample> encode_samples(uint32_t seed);

// Changes, adds or removes a byte at `first` or later, most often near the start, where the fields
// with ranges are. The checksum is made good.
cubelet::Bytes altered(cubelet::Bytes brick, size_t first, std::mt19937& random);

}  // namespace conformance
