// Stored bricks, and the outcome of decoding a brick in each way that there is. An outcome is the
// XXH3-64 of the decoded chunk, "damaged" or "newer".
#pragma once

#include <filesystem>
#include <functional>

#include "codec/coder.hpp"
#include "conformance/plain/decoder.hpp"

namespace conformance {

using cubelet::Bytes;

struct Golden {
  std::string name;
  std::string outcome;
  Bytes brick;
};

// `version` names a folder here, such as "v1".
std::vector<Golden> load_golden(const std::string& version);

std::string outcome_of(const std::function<Bytes()>& decode_chunk);
std::string by_the_text(const Bytes& brick, plain::Features& used);
std::string by_the_filter(const Bytes& brick);
std::string by_coder(cubelet::Device& device, cubelet::Coder& coder, const Bytes& brick);

// The whole chunk, of which fill(frame, corner) writes the brick's own part.
Bytes chunk_around(const cubelet::BrickHeader& header,
                   const std::function<void(int, const cubelet::View&)>& fill);

// Those of `wanted`, which are parted by ", ", that were not used.
std::vector<std::string> lacking(const plain::Features& used, std::string_view wanted);

}  // namespace conformance
